package kube

import "slices"

// index maps a key to a few values. A slice is far smaller than a set.
type index[K, V comparable] map[K][]V

// file adds the value under the key, or takes it out again.
func (x index[K, V]) file(key K, value V, add bool) {
	values := x[key]
	if add {
		x[key] = append(values, value)
		return
	}
	if i := slices.Index(values, value); i >= 0 {
		values = slices.Delete(values, i, i+1)
	}
	if x[key] = values; len(values) == 0 {
		delete(x, key)
	}
}

// label is one label, or one term of a selector.
type label struct{ namespace, name, value string }

// rarest returns the one of the labels that has the fewest values in the index.
// Whatever has all the labels is among those, so a label that thousands of
// objects share costs nothing.
func rarest[V comparable](x index[label, V], namespace string, labels map[string]string) (best label) {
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
