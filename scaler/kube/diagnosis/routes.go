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
	found := examineRoutes(all, owners, q.service.ServiceInfo)
	q.Routes = append(q.Routes, found.lines...)
	for _, fault := range found.timeouts(q.holdTimeout(ctx)) {
		q.warn(fault)
	}
	for _, w := range found.usable {
		q.checkSharedPort(w.route, w.port)
	}
	for _, fault := range found.mismatches {
		q.note(fault, len(found.usable) == 0)
	}
	switch {
	case !found.leadsNowhere() || len(unread) > 0:
	case q.steerable():
		q.warn(scaler.Faultf(ReasonNoRoute, "%s, so only callers of its own address wake it", noRoute.Detail))
	default:
		q.blockIfAsleep(noRoute)
	}
	return nil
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

// checkSharedPort notices a numeric targetPort that steering could not give the slice.
func (q *inquiry) checkSharedPort(route *cluster.Route, port routes.PortRef) {
	for _, slice := range q.Slices {
		if port.PodNumber != 0 && !slices.Contains(slices.Collect(maps.Values(slice.Ports)), port.PodNumber) {
			q.blockIfAsleep(scaler.Faultf(scaler.ReasonPortMismatch, "%s names targetPort %d, but our slice has %s",
				route, port.PodNumber, strings.Join(describeSlicePorts(slice), ", ")))
		}
	}
}
