package kube

import (
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/routes"
)

// registration is what the Registry and the log have been told of a Service.
// Only reconcile touches it, and the queue gives a key to one worker at a time.
type registration struct {
	backend  *backend
	policy   routes.Policy
	reported []string
}

// reconcile brings everything about one Service in line with the catalog.
func (c *Controller) reconcile(key types.NamespacedName) {
	e := c.entryIfWanted(key)
	if e == nil {
		return
	}
	f, info := e.refresh()
	if c.options.Registry != nil {
		c.register(e, f, info)
	}
	if f == nil || !info.Served && !f.concernsUs() {
		info = nil
		c.forget(e)
	}
	c.publish(key.String(), info)
}

func (c *Controller) publish(key string, info *ServiceInfo) {
	var changed bool
	if info == nil {
		_, changed = c.published.LoadAndDelete(key)
	} else {
		before, _ := c.published.Swap(key, info)
		changed = !reflect.DeepEqual(before, info)
	}
	if changed {
		for _, subscriber := range c.subscribers {
			subscriber(key)
		}
	}
}

// concernsUs spares an entry for the many Services that have nothing to do with us.
func (f *facts) concernsUs() bool {
	return f.optedIn || len(f.plan.Records) > 0 || len(f.annotations) > 0 || f.steered()
}

func (c *Controller) entryIfWanted(key types.NamespacedName) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil || c.options.Registry == nil {
		return e
	}
	if f := c.catalog.facts(key); f == nil || !f.concernsUs() {
		return nil
	}
	return c.entry(key)
}

// entry expects the lock to be held.
func (c *Controller) entry(key types.NamespacedName) *entry {
	if c.entries[key] == nil {
		c.entries[key] = &entry{controller: c, key: key}
	}
	return c.entries[key]
}

func (c *Controller) forget(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.backends) == 0 {
		delete(c.entries, e.key)
	}
}

// register runs with no lock held, since the Registry attaches and closes backends.
func (c *Controller) register(e *entry, f *facts, info *ServiceInfo) {
	r := &e.registration
	var policy routes.Policy
	var problems []error
	if f != nil {
		policy, problems = f.policy(*c.defaults.Load())
		if !info.Served && f.excluded() == "" && f.annotations[routes.AnnotationPrefix+"idle-after"] != "" {
			problems = append(problems, errors.New("annotation "+routes.AnnotationPrefix+"idle-after has no effect until "+enabledAnnotation+` is "true"`))
		}
	}
	c.report(r, f, problems)
	switch {
	case f == nil || !info.Served:
		if r.backend != nil {
			c.options.Registry.Remove(e.key.String())
			c.log.Info().Stringer("service", e.key).Msg("no longer serving the Service")
		}
		r.backend = nil
	case r.backend == nil || !reflect.DeepEqual(r.policy, policy):
		if r.backend == nil {
			r.backend = &backend{controller: c, key: e.key}
			c.log.Debug().Stringer("service", e.key).Str("why", info.Why).Msg("serving the Service")
		}
		r.policy = policy
		r.backend.configure(policy)
		c.options.Registry.Put(e.key.String(), policy, r.backend)
		e.refresh()
	}
}

// report tells of each problem once, for as long as it lasts.
func (c *Controller) report(r *registration, f *facts, problems []error) {
	var reported []string
	for _, problem := range problems {
		reported = append(reported, problem.Error())
		if !slices.Contains(r.reported, problem.Error()) {
			c.log.Warn().Err(problem).Stringer("service", f.key).Msg("skipping an annotation")
			c.event(f.service, eventInvalidAnnotation, problem.Error())
		}
	}
	r.reported = reported
}
