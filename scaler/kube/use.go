package kube

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/scaler"
)

// confirmLimit outlasts the Lease of a replica that was killed.
const confirmLimit = 20 * time.Second

// usage holds every source of a Service's use but its own requests here. Use of
// a sibling counts, since the two share their pods.
type usage struct {
	backend *backend
	// signals are the Service, and those siblings that have an activity signal.
	signals []*service
	// local are the other services of this process that lead to the same pods.
	local []*scaler.Service
}

func (b *backend) usage(f *facts) usage {
	c := b.controller
	u, names := usage{backend: b, signals: []*service{f.service}}, []string{b.key.Name}
	for _, target := range standingTargets(f.service, f.selected) {
		names = append(names, c.catalog.sharing(f.service, target)...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		key := types.NamespacedName{Namespace: b.key.Namespace, Name: name}
		if s := c.catalog.service(key); s != nil && key != b.key && s.activity != "" {
			u.signals = append(u.signals, s)
		}
		u.local = append(u.local, c.attached(key, b)...)
	}
	return u
}

// attached returns the services that a Service's backends drive, but for one's.
func (c *Controller) attached(key types.NamespacedName, except *backend) (services []*scaler.Service) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, b := range e.backends {
			if b != except {
				services = append(services, b.service)
			}
		}
	}
	return services
}

// quiet reports whether there has been no use for the whole quiet time.
func (u usage) quiet(ctx context.Context, confirm bool) (bool, error) {
	b, uses := u.backend, []time.Time{}
	for _, s := range u.signals {
		last, err := b.controller.lastUse(ctx, s, b.quietTime(), confirm)
		if err != nil {
			return false, err
		}
		uses = append(uses, last)
	}
	for _, other := range u.local {
		uses = append(uses, other.LastUse())
	}
	last := slices.MaxFunc(uses, time.Time.Compare)
	b.service.NoteUse(last)
	return time.Since(last) >= b.quietTime(), nil
}

// lastUse asks the Service's activity signal. With confirm, it waits to hear
// from every other replica.
func (c *Controller) lastUse(ctx context.Context, s *service, window time.Duration, confirm bool) (last time.Time, err error) {
	bounded, cancel := context.WithTimeout(ctx, confirmLimit)
	defer cancel()
	switch {
	case s.activity == "":
		return last, scaler.Faultf(ReasonNoActivity,
			"nothing shows whether Service %s is in use: set its annotation %s to %s, or to a PromQL query", s.key, activityAnnotation, proxiedActivity)
	case s.activity == proxiedActivity && confirm:
		last, err = c.peers.Confirm(bounded, s.key.String())
	case s.activity == proxiedActivity:
		last, err = c.peers.LastUse(bounded, s.key.String())
	case c.prometheus == nil:
		return last, scaler.Faultf(ReasonNoActivity,
			"annotation %s of Service %s is not %q, so it is a PromQL query: start the activator with --prometheus", activityAnnotation, s.key, proxiedActivity)
	default:
		last, err = c.prometheus.LastUse(bounded, s.activity, window)
	}
	if err != nil && ctx.Err() == nil {
		return last, scaler.Faultf(ReasonActivityUnknown, "%v", err)
	}
	return last, ctx.Err()
}
