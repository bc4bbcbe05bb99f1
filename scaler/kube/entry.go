package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/scaler"
	"github.com/http-activator/activator/scaler/kube/internal/early"
)

// entry is what a Controller remembers of one Service, beyond the catalog.
type entry struct {
	controller   *Controller
	key          types.NamespacedName
	registration registration

	// mu also keeps each backend's observations in order.
	mu       sync.Mutex
	backends []*backend
	memory   memory
	doubt    doubt
	// ports outlast the Service, so that held requests keep their queue.
	ports    []scaler.Port
	ready    bool
	obstacle *scaler.Fault
	early    *early.Session
	revision uint64
	// conditions and zeros are the inputs of a wake, as last seen.
	conditions, zeros string
	// refused is set if the latest wake ended in a definite fault.
	refused bool
}

// refresh tells each backend's service what the catalog now says. Both results
// are nil if the Service is not there.
func (e *entry) refresh() (*facts, *ServiceInfo) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c, now := e.controller, time.Now()
	f := c.catalog.facts(e.key)
	if f == nil || !c.synced.Load() {
		e.observeAbsence()
		return nil, nil
	}
	trust := e.doubt.update(f, now)
	e.ports = f.endpoints(trust, c.options.Own)
	ready := anyEndpoint(e.ports)
	e.memory.update(f, ready, now)
	info := f.info(e.memory.woken(f))
	info.HasReadyPod, info.Idling = ready, e.memory.idling(now)

	e.addReleased(f, trust)
	if ready != e.ready || f.zero() {
		e.obstacle = nil
	}
	e.ready = ready
	e.revise(f)
	for _, b := range e.backends {
		b.observe(f, info)
	}
	if stale := e.memory.takeStale(f, now); len(stale) > 0 && len(e.backends) > 0 && f.excluded() == "" {
		c.chores.add(e.key, func(ctx context.Context, _ bool) error { return c.clearIfAwake(ctx, e.key.Namespace, stale) })
	}
	for _, at := range []time.Time{e.doubt.until, e.memory.idlingUntil, e.memory.staleAt} {
		if at.After(now) {
			c.queue.AddAfter(e.key, at.Sub(now))
		}
	}
	return f, &info
}

func (e *entry) observeAbsence() {
	e.ports, e.conditions = withoutEndpoints(e.ports), ""
	for _, b := range e.backends {
		b.observeAbsence()
	}
}

// revise counts the changes after which a wake deserves another try at once.
// Those that our own wake brings about are not among them.
func (e *entry) revise(f *facts) {
	zeros := ""
	for _, w := range f.behind {
		if !w.up() {
			zeros += w.version + " "
		}
	}
	conditions := fmt.Sprint(f.uid, f.optedIn, f.annotations, f.selector, len(f.selected), e.memory.arrivals)
	if conditions != e.conditions || zeros != e.zeros && zeros != "" || e.refused && f.up() && zeros != e.zeros {
		e.revision++
	}
	e.conditions, e.zeros = conditions, zeros
}

func (e *entry) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}
