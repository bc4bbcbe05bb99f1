package activator

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/http-activator/activator/scaler"
)

// dice is a seeded source that goroutines may share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func (d *dice) roll(sides int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(sides)
}

func (d *dice) upTo(longest time.Duration) time.Duration {
	return time.Duration(d.roll(int(longest/time.Millisecond)+1)) * time.Millisecond
}

// workload stands for a cluster: pods start late, are reported late, refuse
// connections while reported ready, and the API fails in both ways.
type workload struct {
	dice *dice
	// stormy is set while faults are being injected.
	stormy func() bool
	work   sync.WaitGroup

	mu        sync.Mutex
	service   *scaler.Service
	replicas  int
	pods      []string
	listening map[string]bool
	started   int
	revision  uint64
	// lastPursued is when Wake last began or ended, or Idle ended.
	lastPursued time.Time
	// inCall counts the calls running; overlapped is set if it ever passed one.
	inCall     int
	overlapped bool
	// cutShort is set if we scaled down under a request.
	serving  int
	cutShort bool
}

func (w *workload) Attach(service *scaler.Service) {
	w.service, w.listening = service, map[string]bool{}
	w.change(func() {})
}

func (*workload) Close() {}

// change applies a change and reports the result. Reports keep their order, as
// a watch's do.
func (w *workload) change(apply func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	apply()
	w.service.Observe(scaler.Observation{Ports: []scaler.Port{{Endpoints: slices.Clone(w.pods)}}, Up: w.replicas > 0, Revision: w.revision})
}

func (w *workload) call() (done func()) {
	note := func(delta int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.inCall += delta
		w.lastPursued, w.overlapped = time.Now(), w.overlapped || w.inCall > 1
	}
	note(1)
	time.Sleep(w.dice.upTo(50 * time.Millisecond))
	return func() { note(-1) }
}

func (w *workload) Wake(context.Context, scaler.Demand) (scaled bool, err error) {
	defer w.call()()
	switch roll := w.dice.roll(20); {
	case w.stormy() && roll < 6:
		return false, errors.New("the API server dropped out")
	case w.stormy() && roll == 6:
		return false, scaler.Faultf("forbidden", "may not scale")
	}
	w.change(func() {
		if scaled = w.replicas == 0; scaled {
			w.scaleTo(2)
		}
	})
	return scaled, nil
}

func (w *workload) Idle(_ context.Context, commit func() bool) error {
	defer w.call()()
	if !commit() {
		return nil
	}
	time.Sleep(w.dice.upTo(300 * time.Millisecond))
	w.change(func() {
		w.cutShort = w.cutShort || w.serving > 0
		w.scaleTo(0)
	})
	return nil
}

func (w *workload) scaleTo(replicas int) {
	w.replicas, w.pods = replicas, nil
	w.revision++
	clear(w.listening)
	for range replicas {
		w.startPod()
	}
}

func (w *workload) startPod() {
	w.started++
	pod, revision := fmt.Sprintf("192.0.2.1:%d", w.started), w.revision
	later := func(longest time.Duration, apply func()) {
		time.Sleep(w.dice.upTo(longest))
		w.change(func() {
			if w.revision == revision {
				apply()
			}
		})
	}
	longestStart := 3 * time.Second
	if w.stormy() && w.dice.roll(3) == 0 {
		longestStart = 5 * simulatedHoldTimeout
	}
	w.work.Go(func() {
		later(longestStart, func() { w.pods = append(w.pods, pod) })
		later(500*time.Millisecond, func() { w.listening[pod] = true })
	})
}

// killPod has a pod die some time before anyone is told.
func (w *workload) killPod() {
	w.change(func() {
		if len(w.pods) == 0 || !w.listening[w.pods[0]] {
			return
		}
		pod, revision := w.pods[0], w.revision
		delete(w.listening, pod)
		w.work.Go(func() {
			time.Sleep(w.dice.upTo(time.Second))
			w.change(func() {
				if w.revision == revision {
					w.pods = slices.DeleteFunc(w.pods, func(other string) bool { return other == pod })
					w.startPod()
				}
			})
		})
	})
}

func (w *workload) listens(pod string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.listening[pod]
}

func (w *workload) serve(pod string) outcome {
	note := func(delta int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.serving += delta
	}
	note(1)
	defer note(-1)
	time.Sleep(w.dice.upTo(200 * time.Millisecond))
	if w.listens(pod) {
		return responseBegun
	}
	return possiblySent
}

// caller is a client with no socket. It goes through a service by the same
// steps as an exchange or a stream.
type caller struct {
	visit
	method    string
	bodySize  int
	giveUp    time.Duration
	released  chan struct{}
	delivered int
	answered  bool
}

func (c *caller) Method() []byte     { return []byte(c.method) }
func (*caller) Host() []byte         { return nil }
func (*caller) Path() []byte         { return nil }
func (*caller) Query() []byte        { return nil }
func (*caller) Header(string) []byte { return nil }
func (c *caller) size() (int, int64) { return 100, int64(c.bodySize) }
func (*caller) detach()              {}
func (c *caller) release()           { c.released <- struct{}{} }

func (c *caller) call(w *workload) {
	svc, spool := c.service, c.newSpool()
	defer spool.Close()
	defer svc.leave(&c.visit)
	leaves := time.After(c.giveUp)
	for c.refusal == nil && !c.answered {
		if svc.enter(&c.visit) {
			if spool.Len() == 0 {
				if refusal := c.keep(spool, make([]byte, c.bodySize), int64(c.bodySize)); refusal != nil {
					svc.withdraw(&c.visit, refusal)
				}
			}
			select {
			case <-c.released:
			case <-leaves:
				svc.withdraw(&c.visit, clientLeft)
				<-c.released
			}
		}
		if c.refusal == nil {
			c.try(w)
		}
	}
}

func (c *caller) try(w *workload) {
	if !w.listens(c.endpoint.address) {
		c.refusal = c.dialFailed(errors.New("connection refused"))
		return
	}
	c.service.connected(&c.visit)
	c.delivered++
	got := w.serve(c.endpoint.address)
	c.service.freeSlot(&c.visit)
	if c.answered = got == responseBegun; !c.answered && !c.mayRetry(got, true) {
		c.refusal = backendBroke
	}
}
