package scaler

import "time"

const (
	// pursueEvery is the pause between calls to Wake while requests starve.
	pursueEvery = 2 * time.Second
	// idleRetry is the longest pause after a backend declined to idle.
	idleRetry = 15 * time.Second
)

// call is the backend call in flight.
type call uint8

const (
	noCall call = iota
	wakeCall
	idleCall
	// scaleDownCall is an idleCall past its commit.
	scaleDownCall
)

// machine holds the facts about one service, and derives its state and its
// next step from them. It has no lock, no clock and does no I/O.
type machine struct {
	settings Settings
	seen     Observation
	pressure Pressure
	cause    string
	// nudgedUntil bounds a wake that no held request is waiting for.
	nudgedUntil time.Time

	inUse   int
	lastUse time.Time

	call call
	// granted is set from a successful Wake until nothing is held.
	granted      bool
	wakeRevision uint64
	nextWake     time.Time
	retries      backoff
	retrying     *Fault

	failure *Fault
	// lastFailure outlasts the backoff, for an operator who looks afterwards.
	lastFailure  *Fault
	failedUntil  time.Time
	failures     backoff
	nextIdle     time.Time
	idleDeclined *Fault

	history history
}

func newMachine(settings Settings, now time.Time) machine {
	return machine{
		settings: settings,
		lastUse:  now,
		retries:  backoff{first: 100 * time.Millisecond, longest: 3 * time.Second},
		failures: backoff{first: time.Second, longest: 30 * time.Second},
	}
}

func (m *machine) state() State {
	switch {
	case m.call == idleCall || m.call == scaleDownCall:
		return Idling
	case m.seen.ready() && m.pressure != Starved:
		return Active
	case m.failure != nil:
		return Failed
	case m.pressure == Starved || m.call == wakeCall || m.seen.Up:
		return Waking
	}
	return Idle
}

func (m *machine) refusal() *Fault {
	return firstFault(m.seen.Refusal, m.failure)
}

func (m *machine) explanation() *Fault {
	if state := m.state(); state == Active || state == Idling {
		return m.idleDeclined
	}
	return firstFault(m.refusal(), m.retrying, m.seen.Obstacle, m.lastFailure)
}

func firstFault(faults ...*Fault) *Fault {
	for _, fault := range faults {
		if fault != nil {
			return fault
		}
	}
	return nil
}

func (m *machine) view() *View {
	view := &View{Ports: m.seen.Ports, Refusal: m.refusal()}
	if m.call == scaleDownCall {
		view.Ports = make([]Port, len(m.seen.Ports))
		for i, port := range m.seen.Ports {
			port.Endpoints = nil
			view.Ports[i] = port
		}
	}
	return view
}

func (m *machine) wantsWake(now time.Time) bool {
	nudged := now.Before(m.nudgedUntil) && !m.seen.ready()
	return (m.pressure == Starved || nudged) && m.refusal() == nil
}

// wakeMayTimeOut also covers endpoints that are ready and refuse connections.
func (m *machine) wakeMayTimeOut() bool {
	return m.history.awaitsReady() || m.history.inProgress() && m.pressure == Starved
}

func (m *machine) mayIdle() bool {
	// A slow start is left to finish or time out, though nobody waits for it.
	running := m.seen.ready() || m.seen.Up && !m.history.awaitsReady()
	return m.settings.IdleAfter > 0 && running
}

// idleAt is the earliest time at which the service can have been quiet for
// long enough. While it is in use that is a full quiet time away.
func (m *machine) idleAt(now time.Time) time.Time {
	if m.inUse > 0 || m.pressure != Calm {
		return now.Add(m.settings.IdleAfter)
	}
	at := m.lastUse.Add(m.settings.IdleAfter)
	if at.Before(m.nextIdle) {
		return m.nextIdle
	}
	return at
}

// begin picks the backend call that is due, if any, and notes it as in flight.
func (m *machine) begin(now time.Time) call {
	switch {
	case m.call != noCall:
		return noCall
	case m.wantsWake(now) && !now.Before(m.nextWake):
		m.call, m.wakeRevision = wakeCall, m.seen.Revision
		m.history.open(m.cause, now)
	case m.mayIdle() && !now.Before(m.idleAt(now)):
		m.call = idleCall
	}
	return m.call
}

func (m *machine) demand(now time.Time) Demand {
	return Demand{Cause: m.cause, Repeat: m.granted, Overdue: now.Sub(m.history.current.Started) >= pursueEvery}
}

// deadline is when the passing of time next matters; zero means never.
func (m *machine) deadline(now time.Time) (soonest time.Time) {
	consider := func(applies bool, at time.Time) {
		if applies && (soonest.IsZero() || at.Before(soonest)) {
			soonest = at
		}
	}
	consider(m.failure != nil, m.failedUntil)
	consider(m.wakeMayTimeOut(), m.history.current.Started.Add(m.settings.HoldTimeout))
	consider(m.call == noCall && m.wantsWake(now), m.nextWake)
	consider(m.call == noCall && m.mayIdle(), m.idleAt(now))
	return soonest
}

// backoff doubles a pause from first up to longest.
type backoff struct {
	first, longest, last time.Duration
}

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, b.first), b.longest)
	return b.last
}

func (b *backoff) reset() { b.last = 0 }
