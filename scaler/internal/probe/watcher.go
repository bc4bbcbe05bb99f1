package probe

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/http-activator/activator/scaler"
)

const (
	// firstLookLimit is ample for a backend on this machine. A slower one is
	// found a moment later.
	firstLookLimit = 25 * time.Millisecond
	// eagerFor outlasts the pause between two calls of Wake, so that probing is
	// fast for just as long as requests wait.
	eagerFor = 3 * time.Second
	// slowStart is how long requests wait before the log says what for.
	slowStart = 5 * time.Second
)

// Watcher probes a backend's endpoints, and makes all of its observations.
type Watcher struct {
	prober    prober
	log       zerolog.Logger
	endpoints []*endpoint
	stop      context.CancelFunc
	probes    sync.WaitGroup

	// mu is held across Observe, so that observations arrive in order.
	mu         sync.Mutex
	service    *scaler.Service
	up         bool
	starting   bool
	revision   uint64
	eagerUntil time.Time
	// slowAt is zero once this start has been reported as slow.
	slowAt time.Time
}

// NewWatcher returns a watcher that does nothing until Attach.
func NewWatcher(readiness scaler.Readiness, log zerolog.Logger) *Watcher {
	w := &Watcher{prober: newProber(readiness), log: log}
	for _, address := range readiness.Endpoints {
		w.endpoints = append(w.endpoints, &endpoint{address: address, hurry: make(chan struct{}, 1)})
	}
	return w
}

// Attach makes the first observation, and goes on probing until Close.
func (w *Watcher) Attach(service *scaler.Service) {
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	first, cancel := context.WithTimeout(ctx, firstLookLimit)
	defer cancel()
	w.Look(first)
	w.change(func() { w.service = service })
	for _, e := range w.endpoints {
		w.probes.Go(func() { w.watch(ctx, e) })
	}
}

// Close ends the probing.
func (w *Watcher) Close() {
	w.stop()
	w.probes.Wait()
}

// Look probes every endpoint now, and reports whether one is ready.
func (w *Watcher) Look(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan bool, len(w.endpoints))
	for _, e := range w.endpoints {
		w.probes.Go(func() { results <- w.probe(ctx, e) })
	}
	for range w.endpoints {
		if <-results {
			return true
		}
	}
	return false
}

// Hurry says that requests are waiting, so that readiness is seen at once.
func (w *Watcher) Hurry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.eagerUntil = time.Now().Add(eagerFor)
	for _, e := range w.endpoints {
		select {
		case e.hurry <- struct{}{}:
		default:
		}
	}
	w.reportIfSlow()
}

// reportIfSlow speaks once for each start. A mistaken port would otherwise show
// only when the hold timeout has passed.
func (w *Watcher) reportIfSlow() {
	if !w.starting || w.slowAt.IsZero() || time.Now().Before(w.slowAt) {
		return
	}
	if obstacle := w.endpoints[0].obstacle(); obstacle != nil {
		w.slowAt = time.Time{}
		w.log.Warn().Err(obstacle).Msg("the backend is not ready yet; requests keep waiting")
	}
}

// Starting says that the backend has been asked to run. If lasting is set it
// counts as up until Stopped, and otherwise only until it is first ready.
func (w *Watcher) Starting(lasting bool) {
	w.change(func() { w.starting, w.up, w.slowAt = true, lasting, time.Now().Add(slowStart) })
	w.Hurry()
}

// IsStarting reports whether no endpoint has been ready since Starting.
func (w *Watcher) IsStarting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.starting
}

// Stopped says that the backend no longer runs. Unless it stopped while
// starting, the next wake need not wait.
func (w *Watcher) Stopped() {
	w.change(func() {
		if !w.starting {
			w.revision++
		}
		w.starting, w.up, w.eagerUntil = false, false, time.Time{}
		for _, e := range w.endpoints {
			e.ready, e.err, e.knownAt = false, nil, time.Now()
		}
	})
}

func (w *Watcher) watch(ctx context.Context, e *endpoint) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-e.hurry:
		}
		w.probe(ctx, e)
		w.mu.Lock()
		timer.Reset(e.pause(time.Now().Before(w.eagerUntil)))
		w.mu.Unlock()
	}
}

func (w *Watcher) probe(ctx context.Context, e *endpoint) (ready bool) {
	began := time.Now()
	err := w.prober.probe(ctx, e.address)
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil {
		return e.ready
	}
	wasReady, oldReason := e.ready, e.reason()
	e.record(err, began)
	if e.ready != wasReady || e.reason() != oldReason {
		w.observe()
	}
	return e.ready
}

func (w *Watcher) change(apply func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	apply()
	w.observe()
}

func (w *Watcher) observe() {
	var ready []string
	for _, e := range w.endpoints {
		if e.ready {
			ready, w.starting = append(ready, e.address), false
		}
	}
	seen := scaler.Observation{Ports: []scaler.Port{{Endpoints: ready}}, Up: w.starting || w.up, Revision: w.revision}
	if seen.Up && ready == nil {
		seen.Obstacle = w.endpoints[0].obstacle()
	}
	if w.service != nil {
		w.service.Observe(seen)
	}
}
