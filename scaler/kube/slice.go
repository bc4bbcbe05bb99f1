package kube

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// ManagedBy is the managed-by label of the EndpointSlices that steering writes.
const ManagedBy = "http-activator"

// slice is a trimmed EndpointSlice.
type slice struct {
	service       types.NamespacedName
	name, version string
	family        corev1.IPFamily
	ports         []slicePort
	ready         []endpoint
	// ours is set for steering's slices, whose endpoints are activators.
	ours bool
	// staffed is set if it has an endpoint, ready or not, that is not leaving.
	staffed bool
}

type slicePort struct {
	name   string
	number int32
}

type endpoint struct {
	address netip.Addr
	// pod is empty for a hand-made endpoint.
	pod string
}

func trimSlice(object *discoveryv1.EndpointSlice) *slice {
	name := object.Labels[discoveryv1.LabelServiceName]
	if name == "" || object.AddressType == discoveryv1.AddressTypeFQDN {
		return nil
	}
	trimmed := &slice{
		service: types.NamespacedName{Namespace: object.Namespace, Name: name},
		name:    object.Name,
		version: object.ResourceVersion,
		family:  corev1.IPFamily(object.AddressType),
		ours:    object.Labels[discoveryv1.LabelManagedBy] == ManagedBy,
	}
	for _, listed := range object.Endpoints {
		trimmed.add(listed)
	}
	for _, port := range object.Ports {
		if !trimmed.ours && port.Port != nil && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			trimmed.ports = append(trimmed.ports, slicePort{ptr.Deref(port.Name, ""), *port.Port})
		}
	}
	return trimmed
}

func (s *slice) add(listed discoveryv1.Endpoint) {
	is := listed.Conditions
	if ptr.Deref(is.Terminating, false) || len(listed.Addresses) == 0 {
		return
	}
	s.staffed = true
	// With publishNotReadyAddresses, only Serving tells the truth.
	if s.ours || !ptr.Deref(is.Ready, true) || !ptr.Deref(is.Serving, true) {
		return
	}
	if address, err := netip.ParseAddr(listed.Addresses[0]); err == nil {
		s.ready = append(s.ready, endpoint{address, ptr.Deref(listed.TargetRef, corev1.ObjectReference{}).Name})
	}
}

// port returns the number of the port with that name, or zero.
func (s *slice) port(name string) int32 {
	for _, port := range s.ports {
		if port.name == name {
			return port.number
		}
	}
	return 0
}
