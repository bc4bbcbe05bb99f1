package kube

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// world feeds a catalog as watches would, in the one namespace "ns".
type world struct {
	*catalog
	version   int
	announced map[string]bool
}

func newWorld() *world {
	w := &world{announced: map[string]bool{}}
	w.catalog = newCatalog(func(key types.NamespacedName) { w.announced[key.Name] = true })
	return w
}

func keyOf(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "ns", Name: name}
}

func (w *world) meta(name string) metav1.ObjectMeta {
	w.version++
	return metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), ResourceVersion: strconv.Itoa(w.version)}
}

func labelSet(text string) map[string]string {
	set, _ := labels.ConvertSelectorToLabelsMap(text)
	return set
}

// idled returns a record of targets such as "deploy/web=3".
func idled(at time.Duration, targets ...string) map[string]string {
	var recorded []Target
	for _, text := range targets {
		text, count, _ := strings.Cut(text, "=")
		parsed, _ := parseTargets(text)
		replicas, _ := strconv.Atoi(count)
		parsed[0].Replicas = int32(replicas)
		recorded = append(recorded, parsed[0])
	}
	return newMarks(recorded, epoch.Add(at)).annotations()
}

var optIn = map[string]string{enabledAnnotation: "true"}

func (w *world) addService(name, selector string, annotations ...map[string]string) {
	object := &corev1.Service{ObjectMeta: w.meta(name), Spec: corev1.ServiceSpec{
		Selector:   labelSet(selector),
		IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol},
		Ports:      []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("web")}},
	}}
	object.Annotations = map[string]string{}
	for _, more := range annotations {
		maps.Copy(object.Annotations, more)
	}
	w.putService(keyOf(name), trimService(object))
}

func (w *world) addWorkload(kind knownKind, name, podLabels string, replicas int32, owner ...metav1.OwnerReference) {
	object := &appsv1.Deployment{ObjectMeta: w.meta(name)}
	object.OwnerReferences = owner
	pod := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labelSet(podLabels)}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}}}},
	}}
	trimmed := trimWorkload(kind, object, &replicas, pod)
	w.putWorkload(trimmed.ref(), trimmed)
}

func (w *world) deploy(name string, replicas int32) {
	w.addWorkload(deployments, name, "app="+name, replicas)
}

func (w *world) newSlice(name, service string, endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
	object := &discoveryv1.EndpointSlice{
		ObjectMeta: w.meta(name), AddressType: discoveryv1.AddressTypeIPv4, Endpoints: endpoints,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}
	object.Labels = map[string]string{discoveryv1.LabelServiceName: service}
	return object
}

func (w *world) addSlice(object *discoveryv1.EndpointSlice) {
	w.putSlice(keyOf(object.Name), trimSlice(object))
}

func podAt(name string, host int) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("10.0.0.", host)}, TargetRef: &corev1.ObjectReference{Name: name}}
}

func (w *world) of(service string) *facts { return w.facts(keyOf(service)) }

func (w *world) plan(service string) string { return Describe(w.of(service).plan.Targets, "%s=%d") }

func (w *world) ready(service string) []string {
	return w.of(service).addresses("http", func(endpoint) bool { return true }, nil)
}

// concerned names the Services that a change is traced to.
func (w *world) concerned(change func()) []string {
	clear(w.announced)
	change()
	return slices.Sorted(maps.Keys(w.announced))
}
