package kube

import "github.com/http-activator/activator/scaler/kube/internal/index"

// label is one label, or one term of a selector.
type label struct{ namespace, name, value string }

// rarest returns the one of the labels that has the fewest values in the index.
// Whatever has all the labels is among those, so a label that thousands of
// objects share costs nothing.
func rarest[V comparable](x index.Of[label, V], namespace string, labels map[string]string) (best label) {
	for name, value := range labels {
		if next := (label{namespace, name, value}); best.name == "" || len(x[next]) < len(x[best]) {
			best = next
		}
	}
	return best
}

// selects reports whether a Service's selector picks pods with these labels.
func selects(selector, labels map[string]string) bool {
	for name, wanted := range selector {
		if value, ok := labels[name]; !ok || value != wanted {
			return false
		}
	}
	return len(selector) > 0
}
