package diagnosis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/http-activator/activator/routes"
	"github.com/http-activator/activator/routes/cluster"
	"github.com/http-activator/activator/scaler"
)

// openShiftTimeout is how long OpenShift's router waits for a Route that sets nothing.
const openShiftTimeout = 30 * time.Second

func (q *inquiry) checkRoutes(ctx context.Context) error {
	all, unread, err := cluster.List(ctx, q.client, q.service.Namespace)
	if err != nil {
		return err
	}
	for _, err := range unread {
		q.unchecked(err)
	}
	owners := routes.NewRouter()
	for _, route := range all {
		owners.Set(route.String(), route.InForce())
	}
	var mismatches []*scaler.Fault
	hold := q.holdTimeout(ctx)
	for _, route := range all {
		mismatches = append(mismatches, q.checkRoute(route, owners, hold)...)
	}

	usable := slices.ContainsFunc(q.Routes, func(line RouteLine) bool { return line.Problem == "" })
	for _, fault := range mismatches {
		q.note(fault, !usable)
	}
	switch {
	case usable || len(mismatches) > 0 || len(unread) > 0:
	case q.steerable():
		q.warn(scaler.Faultf(ReasonNoRoute, "no route leads to the Service, so only callers of its own address wake it"))
	default:
		q.blockIfAsleep(scaler.Faultf(ReasonNoRoute, "no route leads to the Service"))
	}
	return nil
}

// checkRoute lists a route's rules for the Service, and returns their port mismatches.
func (q *inquiry) checkRoute(route *cluster.Route, owners *routes.Router, hold time.Duration) (mismatches []*scaler.Fault) {
	if slices.Contains(route.Ungranted, q.Service) {
		q.Routes = append(q.Routes, RouteLine{Object: route.String(), Problem: "no ReferenceGrant lets it reach this namespace"})
	}
	for _, rule := range route.Rules {
		for _, backend := range rule.Backends {
			if backend.Target.Service != q.Service {
				continue
			}
			port := backend.Target.Port
			line := RouteLine{Object: route.String(), Host: rule.Host, Path: cmp.Or(rule.Path, "/"), Port: describeRef(port), Problem: route.Problem}
			switch owner := owners.Owner(rule.Host); {
			case line.Problem != "":
			case owner != "" && owner != route.Namespace:
				line.Problem = "namespace " + owner + " has an older claim to the host"
			case backend.Weight <= 0:
				line.Problem = "its weight is 0"
			case !hasPort(q.service.ServiceInfo, port):
				line.Problem = "the Service has no such port"
				mismatches = append(mismatches, scaler.Faultf(scaler.ReasonPortMismatch, "%s names %s, but the Service has %s",
					route, line.Port, listOr(q.Ports, "no TCP port")))
			default:
				q.checkTimeout(route, hold)
				q.checkSharedPort(route, port)
			}
			q.Routes = append(q.Routes, line)
		}
	}
	return mismatches
}

// holdTimeout is the Service's own, or else the replicas' default.
func (q *inquiry) holdTimeout(ctx context.Context) time.Duration {
	policy := routes.DefaultPolicy()
	for _, replica := range q.steered.Replicas {
		policy.HoldTimeout = cmp.Or(replica.HoldTimeout, policy.HoldTimeout)
	}
	service, err := q.client.Typed.CoreV1().Services(q.service.Namespace).Get(ctx, q.service.Name, metav1.GetOptions{})
	if err != nil {
		return q.service.Policy.HoldTimeout
	}
	policy, _ = policy.Annotated(service.Namespace, service.Annotations)
	return policy.HoldTimeout
}

func (q *inquiry) checkTimeout(route *cluster.Route, hold time.Duration) {
	timeout, origin := route.Timeout, ""
	if timeout == 0 && route.Kind == cluster.KindRoute {
		timeout, origin = openShiftTimeout, " (the router's default)"
	}
	if timeout > 0 && timeout < hold {
		q.warn(scaler.Faultf(ReasonRouteTimeout, "%s has a timeout of %s%s, shorter than the hold of %s: a slower wake gets the router's 504",
			route, routes.FormatDuration(timeout), origin, routes.FormatDuration(hold)))
	}
}

// checkSharedPort notices a numeric targetPort that steering could not give the slice.
func (q *inquiry) checkSharedPort(route *cluster.Route, port routes.PortRef) {
	for _, slice := range q.Slices {
		if port.PodNumber != 0 && !slices.Contains(slices.Collect(maps.Values(slice.Ports)), port.PodNumber) {
			q.blockIfAsleep(scaler.Faultf(scaler.ReasonPortMismatch, "%s names targetPort %d, but our slice has %s",
				route, port.PodNumber, strings.Join(describeSlicePorts(slice), ", ")))
		}
	}
}
