package kube

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Target is a workload to scale. Its JSON is that of an idle record's entry.
type Target struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Group string `json:"group,omitempty"`
	// Replicas is the count to wake to.
	Replicas int32 `json:"replicas"`

	// otherwise is scaled instead if this one, its owner, has no /scale.
	otherwise *Target
}

func (t Target) String() string { return t.groupKind().String() + "/" + t.Name }

func (t Target) groupKind() schema.GroupKind { return schema.GroupKind{Group: t.Group, Kind: t.Kind} }

// ref identifies a workload, however its kind's capitals were written.
type ref struct{ namespace, group, kind, name string }

func (t Target) in(namespace string) ref {
	return ref{namespace, t.Group, strings.ToLower(t.Kind), t.Name}
}

// knownKind is a kind that is watched, and scaled without discovery.
type knownKind struct {
	kind, short string
	resource    schema.GroupVersionResource
}

var (
	deployments  = knownKind{"Deployment", "deploy", v1Resource("apps", "deployments")}
	statefulSets = knownKind{"StatefulSet", "sts", v1Resource("apps", "statefulsets")}
	replicaSets  = knownKind{"ReplicaSet", "rs", v1Resource("apps", "replicasets")}
	controllers  = knownKind{"ReplicationController", "rc", v1Resource("", "replicationcontrollers")}
	configs      = knownKind{"DeploymentConfig", "dc", v1Resource("apps.openshift.io", "deploymentconfigs")}
)

func v1Resource(group, resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}
}

func (k knownKind) named(name string) Target {
	return Target{Group: k.resource.Group, Kind: k.kind, Name: name}
}

// known also accepts the empty and the retired group, which old clients wrote.
func (t Target) known() (knownKind, bool) {
	for _, k := range [...]knownKind{deployments, statefulSets, replicaSets, controllers, configs} {
		sameGroup := t.Group == k.resource.Group || t.Group == "" || t.Group == "extensions"
		if sameGroup && (strings.EqualFold(t.Kind, k.kind) || t.Kind == k.short || t.Kind == k.resource.Resource) {
			return k, true
		}
	}
	return knownKind{}, false
}

// canonical gives a known kind its one spelling.
func (t Target) canonical() Target {
	if k, ok := t.known(); ok {
		t.Group, t.Kind = k.resource.Group, k.kind
	}
	return t
}

func (t Target) validate() error {
	switch {
	case len(validation.IsDNS1035Label(strings.ToLower(t.Kind))) > 0:
		return fmt.Errorf("%q is not a kind", t.Kind)
	case t.Group != "" && len(validation.IsDNS1123Subdomain(t.Group)) > 0:
		return fmt.Errorf("%q is not an API group", t.Group)
	case len(validation.IsDNS1123Subdomain(t.Name)) > 0:
		return fmt.Errorf("%q is not a workload's name", t.Name)
	case t.Replicas < 0:
		return fmt.Errorf("%d is not a replica count", t.Replicas)
	}
	return nil
}

// parseTargets reads kind[.group]/name, or several with commas between.
func parseTargets(text string) ([]Target, error) {
	var targets []Target
	for part := range strings.SplitSeq(text, ",") {
		kind, name, _ := strings.Cut(strings.TrimSpace(part), "/")
		kind, group, _ := strings.Cut(kind, ".")
		target := Target{Group: group, Kind: kind, Name: name}
		if target.validate() != nil {
			return nil, fmt.Errorf("%q is not a workload: write kind[.group]/name, such as deployment/web", text)
		}
		targets = append(targets, target.canonical())
	}
	return targets, nil
}

// Describe lists targets by a format that takes each one and its count.
func Describe(targets []Target, format string) string {
	parts := make([]string, len(targets))
	for i, target := range targets {
		parts[i] = fmt.Sprintf(format, target, target.Replicas)
	}
	return strings.Join(parts, ", ")
}

func indexOf(targets []Target, wanted Target) int {
	for i, target := range targets {
		if target.in("") == wanted.in("") {
			return i
		}
	}
	return -1
}
