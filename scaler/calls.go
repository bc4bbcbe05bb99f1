package scaler

import (
	"context"
	"time"
)

// idleCallLimit leaves time for routers to follow and for a slow stop command.
const idleCallLimit = 2 * time.Minute

// advance starts the backend call that is due and sets the timer for the next.
// The caller holds the lock.
func (s *Service) advance(now time.Time) {
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.closed {
		return
	}
	switch s.machine.begin(now) {
	case wakeCall:
		// A call that hangs must fail before the requests that wait for it time
		// out, so that they are told the reason.
		ctx := s.callContext(s.machine.settings.HoldTimeout / 10 * 9)
		demand := s.machine.demand(now)
		s.calls.Go(func() { s.wake(ctx, demand) })
	case idleCall:
		ctx := s.callContext(idleCallLimit)
		s.calls.Go(func() { s.idle(ctx) })
	}
	if at := s.machine.deadline(now); !at.IsZero() {
		s.timer = time.AfterFunc(at.Sub(now), func() { s.transition((*machine).expire) })
	}
}

func (s *Service) callContext(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	s.cancelCall = cancel
	return ctx
}

func (s *Service) wake(ctx context.Context, demand Demand) {
	scaled, err := s.backend.Wake(ctx, demand)
	firstRetry := false
	s.transition(func(m *machine, now time.Time) news {
		s.cancelCall()
		wasRetrying := m.retrying != nil
		happened := m.wakeReturned(scaled, err, now)
		firstRetry = m.retrying != nil && !wasRetrying
		return happened
	})
	if firstRetry {
		s.log.Warn().Err(err).Msg("cannot wake yet; retrying while requests are held")
	}
}

func (s *Service) idle(ctx context.Context) {
	committed := false
	err := s.backend.Idle(ctx, func() bool {
		s.transition(func(m *machine, now time.Time) news {
			committed = m.commitIdle(now)
			return news{}
		})
		return committed
	})
	if !committed && ctx.Err() == context.Canceled {
		err = nil // A request arrived, which is no fault.
	}
	newReason := false
	s.transition(func(m *machine, now time.Time) news {
		s.cancelCall()
		before := m.idleDeclined
		m.idleReturned(err, now)
		newReason = err != nil && (before == nil || before.Reason != m.idleDeclined.Reason)
		return news{}
	})
	switch {
	case newReason:
		s.log.Warn().Err(err).Msg("not idling the service")
	case committed && err == nil:
		s.log.Info().Msg("idled the service")
	}
}
