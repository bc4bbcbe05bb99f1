package scaler

import "time"

// news is what a transition has for the world outside the lock.
type news struct {
	// scaled is set if our own call woke the backend.
	scaled *Wake
	// ready is set if a wake reached a ready endpoint.
	ready *Wake
	// failed is set if a wake failed or ran out of time.
	failed *Fault
}

func (m *machine) observe(seen Observation, now time.Time) news {
	appeared := seen.ready() && !m.seen.ready()
	if appeared || seen.Up && !m.seen.Up {
		m.lastUse = now // A freshly woken service gets its full quiet time.
	}
	if appeared || seen.Revision != m.seen.Revision {
		m.failure, m.lastFailure, m.nextWake = nil, nil, time.Time{}
	}
	if m.seen.ready() && !seen.ready() {
		m.nextWake = time.Time{}
		m.history.lost()
	}
	if appeared {
		// The pressure is out of date until the new endpoint has been tried.
		m.nextWake = now.Add(pursueEvery)
		m.retrying, m.idleDeclined = nil, nil
		m.failures.reset()
	}
	m.seen = seen
	if !appeared {
		return news{}
	}
	ready := m.history.becameReady(now)
	m.settle(now)
	return news{ready: ready}
}

func (m *machine) press(pressure Pressure, cause string, now time.Time) {
	if m.pressure == Calm && pressure != Calm && m.retrying == nil {
		m.nextWake = time.Time{}
	}
	if pressure == Starved && cause != "" {
		m.cause = cause
	}
	if pressure == Calm {
		m.granted = false
	}
	m.pressure = pressure
	m.settle(now)
}

func (m *machine) nudge(cause string, now time.Time) {
	m.lastUse = now
	if m.pressure != Starved && (!m.seen.ready() || m.call == scaleDownCall) {
		m.cause, m.nudgedUntil = cause, now.Add(m.settings.HoldTimeout)
	}
}

// settle ends the current wake once nothing is left to do for it. It waits for
// the call in flight, which may yet say that it was the one to scale.
func (m *machine) settle(now time.Time) {
	if m.pressure == Calm && m.seen.ready() && m.call != wakeCall {
		m.history.drained(now)
	}
}

func (m *machine) wakeReturned(scaled bool, err error, now time.Time) news {
	m.call = noCall
	defer m.settle(now)
	if err != nil {
		return m.wakeErred(err, now)
	}
	m.retries.reset()
	m.retrying, m.nudgedUntil = nil, time.Time{}
	m.granted = m.pressure != Calm
	if m.seen.Revision == m.wakeRevision {
		m.nextWake = now.Add(pursueEvery)
	}
	if !scaled {
		return news{}
	}
	m.lastUse, m.lastFailure = now, nil
	return news{scaled: m.history.scaled(m.cause, now)}
}

func (m *machine) wakeErred(err error, now time.Time) news {
	fault, definite := faultOf(err, ReasonWakeRetrying)
	switch {
	case !definite:
		m.retrying, m.nextWake = fault, now.Add(m.retries.next())
	case m.seen.Revision != m.wakeRevision:
		// The verdict is about a backend that has changed since: ask again.
	default:
		return m.fail(fault, now)
	}
	return news{}
}

func (m *machine) fail(fault *Fault, now time.Time) news {
	m.failure, m.failedUntil = fault, now.Add(m.failures.next())
	m.retrying, m.nudgedUntil = nil, time.Time{}
	return m.giveUp(fault)
}

func (m *machine) giveUp(fault *Fault) news {
	m.lastFailure = fault
	m.history.failed(fault)
	return news{failed: fault}
}

// expire applies whatever the passing of time has made true.
func (m *machine) expire(now time.Time) news {
	if m.failure != nil && !now.Before(m.failedUntil) {
		m.failure, m.nextWake = nil, time.Time{}
	}
	if !m.wakeMayTimeOut() || now.Sub(m.history.current.Started) < m.settings.HoldTimeout {
		return news{}
	}
	fault := firstFault(m.retrying, m.seen.Obstacle,
		Faultf(ReasonHoldTimeout, "no usable endpoint within %s", m.settings.HoldTimeout))
	return m.giveUp(fault)
}

// commitIdle is the point of no return: from here requests are held.
func (m *machine) commitIdle(now time.Time) bool {
	if m.call == idleCall && m.mayIdle() && !now.Before(m.idleAt(now)) {
		m.call = scaleDownCall
	}
	return m.call == scaleDownCall
}

func (m *machine) idleReturned(err error, now time.Time) {
	m.call, m.idleDeclined, m.nextWake = noCall, nil, time.Time{}
	m.nextIdle = now.Add(min(m.settings.IdleAfter, idleRetry))
	if err != nil {
		m.idleDeclined, _ = faultOf(err, ReasonIdleFailed)
	}
}
