package probe

import (
	"errors"
	"syscall"
	"time"

	"github.com/http-activator/activator/scaler"
)

// Reasons why an endpoint that should be running is not ready.
const (
	reasonNotListening scaler.Reason = "not-listening"
	reasonNotReady     scaler.Reason = "not-ready"
)

const (
	// refusedPause is short because a refused connection costs the backend nothing.
	refusedPause = 1500 * time.Microsecond
	// unreadyPause spares a backend that has to answer each probe.
	unreadyPause = 10 * time.Millisecond
	restingPause = time.Second
	// timeoutsTolerated keeps a busy backend from being taken for a dead one.
	timeoutsTolerated = 2
)

// endpoint is what is known of one address. Its Watcher's lock guards it.
type endpoint struct {
	address string
	// hurry cuts the pause between two probes short.
	hurry chan struct{}

	ready    bool
	err      error
	timeouts int
	// knownAt outdates the results of the probes that began before it.
	knownAt time.Time
}

// record takes in the result of a probe that began at the given time.
func (e *endpoint) record(err error, began time.Time) {
	// That we have no descriptor says nothing of the backend.
	if began.Before(e.knownAt) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return
	}
	if e.ready && timedOut(err) && e.timeouts < timeoutsTolerated {
		e.timeouts++
		return
	}
	e.ready, e.err, e.timeouts, e.knownAt = err == nil, err, 0, began
}

func (e *endpoint) pause(awaited bool) time.Duration {
	switch {
	case e.ready || !awaited:
		return restingPause
	case e.refused():
		return refusedPause
	}
	return unreadyPause
}

func (e *endpoint) refused() bool { return errors.Is(e.err, syscall.ECONNREFUSED) }

func (e *endpoint) reason() scaler.Reason {
	switch {
	case e.err == nil:
		return ""
	case e.refused():
		return reasonNotListening
	}
	return reasonNotReady
}

func (e *endpoint) obstacle() *scaler.Fault {
	switch e.reason() {
	case reasonNotListening:
		return scaler.Faultf(reasonNotListening, "nothing listens on %s yet", e.address)
	case reasonNotReady:
		return scaler.Faultf(reasonNotReady, "%s is not ready: %v", e.address, e.err)
	}
	return nil
}
