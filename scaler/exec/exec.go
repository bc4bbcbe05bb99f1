// Package exec is the backend for something that one command starts and another
// stops, such as a systemd unit or a container. It runs on when we exit.
package exec

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/http-activator/activator/scaler"
	"github.com/http-activator/activator/scaler/internal/child"
	"github.com/http-activator/activator/scaler/internal/probe"
)

// Reasons why a command did not wake or idle its backend.
const (
	reasonFailed scaler.Reason = "command-failed"
	reasonHung   scaler.Reason = "command-hung"
	reasonNoDown scaler.Reason = "no-down-command"
)

const (
	// stopGrace is the time from SIGTERM to SIGKILL for a command that is given up.
	stopGrace = time.Second
	// downWait bounds the wait for a backend that outlasts its down command.
	downWait  = 5 * time.Second
	downPause = 20 * time.Millisecond
)

// Spec holds the commands, each a program and its arguments.
type Spec struct {
	Up []string
	// Down is optional.
	Down []string
	// Dir is their working directory; empty means ours.
	Dir string
	// Env holds NAME=value pairs, which are added to our own.
	Env []string
}

// Backend is a scaler.Backend that runs a Spec's commands, one at a time.
type Backend struct {
	spec    Spec
	log     zerolog.Logger
	watcher *probe.Watcher
	// stopping counts the commands that were given up and are not gone yet.
	stopping sync.WaitGroup
	// lastUp is when the last up command to succeed began. The service's calls
	// never overlap, so it needs no lock.
	lastUp time.Time
}

// New returns a backend that has run no command yet.
func New(spec Spec, readiness scaler.Readiness, log zerolog.Logger) *Backend {
	return &Backend{spec: spec, log: log, watcher: probe.NewWatcher(readiness, log)}
}

// Attach implements scaler.Backend.
func (b *Backend) Attach(service *scaler.Service) { b.watcher.Attach(service) }

// Wake runs the up command, unless the backend is ready or still has time to start.
func (b *Backend) Wake(ctx context.Context, demand scaler.Demand) (scaled bool, err error) {
	if b.watcher.Look(ctx) || ctx.Err() != nil {
		return false, ctx.Err()
	}
	if b.watcher.IsStarting() && time.Since(b.lastUp) < patience(ctx, demand) {
		b.watcher.Hurry()
		return false, nil
	}
	began := time.Now()
	b.watcher.Starting(false)
	if err := b.run(ctx, b.spec.Up); err != nil {
		if b.watcher.IsStarting() {
			b.watcher.Stopped()
		}
		return false, err
	}
	b.lastUp = began
	b.watcher.Hurry()
	return true, nil
}

// patience is how long one up command is trusted: as long as a wake may take,
// and past the end of the requests that have waited for it from the start.
func patience(ctx context.Context, demand scaler.Demand) time.Duration {
	deadline, _ := ctx.Deadline()
	if demand.Repeat {
		return 2 * time.Until(deadline)
	}
	return time.Until(deadline)
}

// Idle runs the down command.
func (b *Backend) Idle(ctx context.Context, commit func() bool) error {
	if len(b.spec.Down) == 0 {
		return scaler.Faultf(reasonNoDown, "idleAfter has no effect without exec.down")
	}
	if !commit() {
		return nil
	}
	if err := b.run(ctx, b.spec.Down); err != nil {
		return err
	}
	// A command such as kill returns early, and a request must not take the
	// dying backend for a ready one.
	for end := time.Now().Add(downWait); ctx.Err() == nil && time.Now().Before(end) && b.watcher.Look(ctx); {
		time.Sleep(downPause)
	}
	b.watcher.Stopped()
	return nil
}

// Close leaves the backend as it is.
func (b *Backend) Close() {
	b.stopping.Wait()
	b.watcher.Close()
}

// run returns as soon as it has a verdict, so that held requests hear it in time.
func (b *Backend) run(ctx context.Context, args []string) error {
	b.stopping.Wait()
	began := time.Now()
	command, err := child.Start(child.Command{Args: args, Dir: b.spec.Dir, Env: b.spec.Env}, b.log)
	if err != nil {
		return child.StartFailure(reasonFailed, args[0], err)
	}
	switch err = b.await(ctx, command); {
	case errors.Is(err, context.DeadlineExceeded):
		err = scaler.Faultf(reasonHung, "%s had not ended after %s, and was stopped; a command that stays in the foreground belongs under process",
			args[0], time.Since(began).Round(time.Millisecond))
	case err == nil && command.Succeeded():
		command.Release()
		return nil
	case err == nil:
		err = scaler.Faultf(reasonFailed, "%s failed: %s", args[0], command.Outcome())
	}
	b.stopping.Go(func() { command.Stop(stopGrace) })
	return err
}

// await keeps the probes fast while a command runs, since the backend may be
// ready well before it ends.
func (b *Backend) await(ctx context.Context, command *child.Child) error {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-command.Exited():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
			b.watcher.Hurry()
		}
	}
}
