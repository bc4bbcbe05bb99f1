package kube

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/http-activator/activator/scaler"
)

const (
	// SteeringLabel is "true" on the Lease of each replica that steers.
	SteeringLabel = "http-activator/steering"
	// NamespacesAnnotation on such a Lease lists the namespaces that the
	// replica is confined to, with commas between.
	NamespacesAnnotation = "http-activator/namespaces"
	// ReleasedAnnotation lists those in which it steers no more; * is all.
	ReleasedAnnotation = "http-activator/released"

	// DefaultSettle is how long the slowest common router, OpenShift's, takes to
	// follow a slice.
	DefaultSettle = 5 * time.Second
	// LongestSettle and steeringLimit together end before a record is stale.
	LongestSettle = 12 * time.Second
	steeringLimit = 15 * time.Second
	// steeringGrace is how long a slice gets to appear if nothing says that it will.
	steeringGrace = 3 * time.Second
	steeringPoll  = 100 * time.Millisecond
)

// steering is whether an activator is going to enter a Service's slices.
type steering uint8

const (
	notSteering steering = iota
	maybeSteering
	surelySteering
)

// findSteering goes by the replicas' Leases, which not every caller may read.
func (c *cluster) findSteering(ctx context.Context, namespace string) (steering, error) {
	list, err := c.client.Typed.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: SteeringLabel + "=true"})
	switch {
	case apierrors.IsForbidden(err):
		return maybeSteering, nil
	case err != nil:
		return notSteering, c.writeError("look for a steering activator", err)
	case slices.ContainsFunc(list.Items, func(lease coordinationv1.Lease) bool { return steers(lease, namespace) }):
		return surelySteering, nil
	}
	return notSteering, nil
}

func steers(lease coordinationv1.Lease, namespace string) bool {
	// The caller's clock may differ from the replica's by a little.
	const skew = 5 * time.Second
	term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	confined, released := lease.Annotations[NamespacesAnnotation], strings.Split(lease.Annotations[ReleasedAnnotation], ",")
	if slices.Contains(released, namespace) || slices.Contains(released, "*") {
		return false
	}
	return lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < term+skew &&
		(confined == "" || slices.Contains(strings.Split(confined, ","), namespace))
}

// awaitSteering reports whether an activator has entered the slices of every
// Service that can have one.
func (i *idling) awaitSteering(ctx context.Context, expected steering) (bool, error) {
	waiting := slices.DeleteFunc(i.services(), func(s *service) bool {
		return s.headless || s.externalName || s.consent == refused || len(s.ports) == 0
	})
	if expected == notSteering || len(waiting) == 0 {
		return false, nil
	}
	for began := time.Now(); ; {
		var err error
		waiting = slices.DeleteFunc(waiting, func(s *service) bool {
			if _, err = i.rereadSlices(ctx, s.key); err != nil {
				return false
			}
			f := i.catalog.facts(s.key)
			if f != nil && f.staffed(true) {
				expected = surelySteering
			}
			return f == nil || f.staffed(true)
		})
		switch waited := time.Since(began); {
		case len(waiting) == 0:
			return true, nil
		case waited > steeringLimit && err != nil:
			return false, err
		case waited > steeringLimit:
			return false, scaler.Faultf(ReasonNotSteered,
				"a steering activator runs, but did not enter the EndpointSlices of Service %s within %s: see its log", waiting[0].key, steeringLimit)
		case waited > steeringGrace && expected == maybeSteering && err == nil:
			return false, nil
		}
		if err := sleep(ctx, steeringPoll); err != nil {
			return false, err
		}
	}
}
