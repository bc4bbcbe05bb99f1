// Package process is the backend for a command that we start, watch and stop.
package process

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/http-activator/activator/scaler"
	"github.com/http-activator/activator/scaler/internal/child"
	"github.com/http-activator/activator/scaler/internal/probe"
)

// Reasons why a process is not woken, or not idled.
const (
	reasonStartFailed scaler.Reason = "start-failed"
	reasonExited      scaler.Reason = "process-exited"
	reasonNotOurs     scaler.Reason = "not-our-process"
)

// DefaultStopTimeout is the StopTimeout of a Spec that has none.
const DefaultStopTimeout = 5 * time.Second

// Spec describes the process.
type Spec struct {
	// Command is the program and its arguments.
	Command []string
	// Dir is the working directory; empty means ours.
	Dir string
	// Env holds NAME=value pairs, which are added to our own.
	Env []string
	// StopTimeout is the time from SIGTERM to SIGKILL.
	StopTimeout time.Duration
}

// Backend is a scaler.Backend that runs at most one copy of a process.
type Backend struct {
	spec    Spec
	log     zerolog.Logger
	watcher *probe.Watcher
	service *scaler.Service

	// The service's calls never overlap, so current needs no lock.
	current *run
}

// run is one life of the process.
type run struct {
	child *child.Child
	stop  context.CancelFunc
	// over is closed once the group is gone, and the service knows.
	over chan struct{}
}

// New returns a backend whose process is not running.
func New(spec Spec, readiness scaler.Readiness, log zerolog.Logger) *Backend {
	if spec.StopTimeout == 0 {
		spec.StopTimeout = DefaultStopTimeout
	}
	return &Backend{spec: spec, log: log, watcher: probe.NewWatcher(readiness, log)}
}

// Attach implements scaler.Backend.
func (b *Backend) Attach(service *scaler.Service) {
	b.service = service
	b.watcher.Attach(service)
}

// Wake starts the process, unless it runs already or something else answers in its place.
func (b *Backend) Wake(ctx context.Context, _ scaler.Demand) (scaled bool, err error) {
	if b.running() {
		b.watcher.Look(ctx)
		b.watcher.Hurry()
		return false, nil
	}
	if b.current != nil {
		// What is left of the last run may still hold the port.
		select {
		case <-b.current.over:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	if b.watcher.Look(ctx) || ctx.Err() != nil {
		return false, ctx.Err()
	}
	if b.service.View().Refusal != nil {
		return false, nil // The last run failed during this call, and its backoff stands.
	}
	err = b.start()
	return err == nil, err
}

// Idle stops the process.
func (b *Backend) Idle(_ context.Context, commit func() bool) error {
	if !b.running() {
		return scaler.Faultf(reasonNotOurs, "the activator did not start what is listening, so it does not stop it")
	}
	if commit() {
		b.stop()
	}
	return nil
}

// Close stops the process.
func (b *Backend) Close() {
	b.stop()
	b.watcher.Close()
}

func (b *Backend) running() bool {
	if b.current == nil {
		return false
	}
	select {
	case <-b.current.child.Exited():
		return false
	default:
		return true
	}
}

func (b *Backend) start() error {
	started, err := child.Start(child.Command{Args: b.spec.Command, Dir: b.spec.Dir, Env: b.spec.Env}, b.log)
	if err != nil {
		return child.StartFailure(reasonStartFailed, b.spec.Command[0], err)
	}
	wanted, stop := context.WithCancel(context.Background())
	b.current = &run{child: started, stop: stop, over: make(chan struct{})}
	b.watcher.Starting(true)
	go b.supervise(wanted, b.current)
	return nil
}

func (b *Backend) stop() {
	if b.current != nil {
		b.current.stop()
		<-b.current.over
		b.current = nil
	}
}

// supervise sees one run to its end, whether that is asked for or not.
func (b *Backend) supervise(wanted context.Context, r *run) {
	defer close(r.over)
	defer r.stop()
	select {
	case <-wanted.Done():
	case <-r.child.Exited():
		if b.watcher.IsStarting() {
			b.service.Fail(scaler.Faultf(reasonExited, "%s ended before it was ready: %s", b.spec.Command[0], r.child.Outcome()))
		} else {
			b.log.Warn().Str("outcome", r.child.Outcome()).Msg("the process ended; the next request starts it again")
		}
	}
	r.child.Stop(b.spec.StopTimeout)
	b.watcher.Stopped()
}
