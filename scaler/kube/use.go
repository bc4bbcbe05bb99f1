package kube

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/scaler"
	"github.com/http-activator/activator/scaler/kube/internal/activity"
)

const (
	// confirmLimit outlasts the Lease of a replica that was killed.
	confirmLimit = 20 * time.Second
	// siblingMemory is how long the use of a Service that is not idled by itself
	// is kept, for the sibling that is.
	siblingMemory = 24 * time.Hour
)

// family returns a Service, and after it the others that lead to its pods.
func (c *catalog) family(f *facts) []*service {
	family := []*service{f.service}
	for _, target := range standingTargets(f.service, f.selected) {
		for _, name := range c.sharing(f.service, target) {
			s := c.service(types.NamespacedName{Namespace: f.key.Namespace, Name: name})
			if s != nil && !slices.ContainsFunc(family, func(known *service) bool { return known.key == s.key }) {
				family = append(family, s)
			}
		}
	}
	return family
}

// shareUse tells the other replicas of this one's requests, for as long as one
// of them might idle the pods.
func (b *backend) shareUse(f *facts, info ServiceInfo) {
	c := b.controller
	var family []*service
	if f.up() || info.HasReadyPod {
		family = c.catalog.family(f)
	}
	if !slices.ContainsFunc(family, func(s *service) bool { return s.activity != "" }) {
		c.peers.Untrack(b.service)
		return
	}
	use := activity.Use{Service: b.key.String(), Quiet: b.quietTime(), Idling: info.Idling}
	if use.Quiet == 0 || f.activity == "" {
		use.Quiet = siblingMemory
	}
	c.peers.Track(b.service, use)
	for _, sibling := range family {
		if f.activity != "" && sibling.activity == "" {
			c.queue.Add(sibling.key) // Nothing else tells it that its use now matters.
		}
	}
}

// usage holds every source of a Service's use but its own requests here. Use of
// a sibling counts, since the two share their pods.
type usage struct {
	backend *backend
	family  []*service
	// local are the other services of this process that lead to the same pods.
	local []*scaler.Service
}

func (b *backend) usage(f *facts) usage {
	u := usage{backend: b, family: b.controller.catalog.family(f)}
	for _, s := range u.family {
		u.local = append(u.local, b.controller.attached(s.key, b)...)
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

// quiet reports whether there has been no use for the whole quiet time. With
// confirm, it waits to hear from every other replica.
func (u usage) quiet(ctx context.Context, confirm bool) (bool, error) {
	queries, err := u.queries()
	if err != nil {
		return false, err
	}
	uses, err := u.elsewhere(ctx, queries, confirm)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err != nil {
		return false, scaler.Faultf(ReasonActivityUnknown, "%v", err)
	}
	for _, other := range u.local {
		uses = append(uses, other.LastUse())
	}
	last := slices.MaxFunc(uses, time.Time.Compare)
	u.backend.service.NoteUse(last)
	return time.Since(last) >= u.backend.quietTime(), nil
}

// queries returns the family's PromQL queries, or says what signal is lacking.
func (u usage) queries() (queries []string, err error) {
	if own := u.family[0]; own.activity == "" {
		return nil, scaler.Faultf(ReasonNoActivity,
			"nothing shows whether Service %s is in use: set its annotation %s to %s, or to a PromQL query", own.key, activityAnnotation, proxiedActivity)
	}
	for _, s := range u.family {
		switch {
		case s.activity == "" || s.activity == proxiedActivity:
		case u.backend.controller.prometheus == nil:
			return nil, scaler.Faultf(ReasonNoActivity,
				"annotation %s of Service %s is not %q, so it is a PromQL query: start the activator with --prometheus", activityAnnotation, s.key, proxiedActivity)
		default:
			queries = append(queries, s.activity)
		}
	}
	return queries, nil
}

// elsewhere returns the last use by the other replicas, and by each query. The
// replicas are asked whatever the signal: a query may not see what they hold.
func (u usage) elsewhere(ctx context.Context, queries []string, confirm bool) ([]time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmLimit)
	defer cancel()
	c := u.backend.controller
	ask, keys := c.peers.LastUse, []string{}
	if confirm {
		ask = c.peers.Confirm
	}
	for _, s := range u.family {
		keys = append(keys, s.key.String())
	}
	last, err := ask(ctx, keys...)
	uses := []time.Time{last}
	for _, query := range queries {
		if err == nil {
			last, err = c.prometheus.LastUse(ctx, query, u.backend.quietTime())
			uses = append(uses, last)
		}
	}
	return uses, err
}
