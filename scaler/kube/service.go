package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"
)

// ServiceInfo is what steering and diagnosis need to know of a Service. Its
// maps and slices are shared, and must not be changed.
type ServiceInfo struct {
	Namespace, Name string
	UID             types.UID
	Selector        map[string]string
	// Ports lists the TCP ports.
	Ports                  []ServicePort
	IPFamilies             []corev1.IPFamily
	Headless, ExternalName bool

	// Served is set if requests may be forwarded to it. Why gives the reason
	// either way.
	Served bool
	Why    string
	// Wakeable is set if an opt-in or an idle record lets a request wake it.
	OptedIn, Paused, Wakeable bool
	// HasReadyPod counts only pods in its EndpointSlices that are trusted.
	HasReadyPod bool
	// Idling is set between the writing of its idle record and the scale-down.
	Idling bool
}

// ServicePort is one port of a Service.
type ServicePort struct {
	Name       string
	Port       int32
	TargetPort intstr.IntOrString
	// PodPort is the number that TargetPort stands for, or zero if unknown.
	PodPort     int32
	AppProtocol string
}

// stamp says which version of an object this is.
type stamp struct {
	uid     types.UID
	version string
	// live is set if it came from a call of ours, and may be ahead of the watch.
	live bool
}

func stampOf(object metav1.Object) stamp {
	return stamp{uid: object.GetUID(), version: object.GetResourceVersion()}
}

// replaces reports whether a cache that holds old should take this instead.
// Only a watch brings new objects, since only a watch would report their end.
func (s stamp) replaces(old stamp) bool {
	if s.live {
		return s.uid == old.uid && newer(s.version, old.version)
	}
	return !old.live || !newer(old.version, s.version)
}

func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}

// service is a trimmed Service. Like all cached objects, it never changes.
type service struct {
	stamp
	settings
	key                    types.NamespacedName
	annotations, selector  map[string]string
	ports                  []ServicePort
	families               []corev1.IPFamily
	clusterIPs             []string
	headless, externalName bool
	record                 *Record
}

func trimService(object *corev1.Service) *service {
	ours := ourAnnotations(object.Annotations)
	trimmed := &service{
		stamp:        stampOf(object),
		settings:     readSettings(ours),
		key:          types.NamespacedName{Namespace: object.Namespace, Name: object.Name},
		annotations:  ours,
		selector:     object.Spec.Selector,
		families:     object.Spec.IPFamilies,
		clusterIPs:   object.Spec.ClusterIPs,
		headless:     object.Spec.ClusterIP == corev1.ClusterIPNone,
		externalName: object.Spec.Type == corev1.ServiceTypeExternalName,
		record:       readRecord(object.Name, false, object.Annotations),
	}
	for _, port := range object.Spec.Ports {
		if port.Protocol == corev1.ProtocolTCP || port.Protocol == "" {
			trimmed.ports = append(trimmed.ports, ServicePort{
				Name: port.Name, Port: port.Port, TargetPort: port.TargetPort, AppProtocol: ptr.Deref(port.AppProtocol, ""),
			})
		}
	}
	return trimmed
}

// named lists the workloads that the Service's annotations name.
func (s *service) named() []Target {
	if s.record == nil {
		return s.targets
	}
	return append(s.targets[:len(s.targets):len(s.targets)], s.record.Targets...)
}

// oldRecord is a trimmed Endpoints object. One with no record is not cached.
type oldRecord struct {
	stamp
	record *Record
}

// The Endpoints API is deprecated, but old clients wrote their records there.
type endpointsObject = corev1.Endpoints //nolint:staticcheck

func trimEndpoints(object *endpointsObject) *oldRecord {
	record := readRecord(object.Name, true, object.Annotations)
	if record == nil {
		return nil
	}
	return &oldRecord{stamp: stampOf(object), record: record}
}
