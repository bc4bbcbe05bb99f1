package scaler

import "time"

// BeginUse says that a request or stream has begun. The service is not idled
// until the matching EndUse. Call it before View: then either the idling is
// cancelled, or the view already has no endpoints.
func (s *Service) BeginUse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machine.inUse++
	if s.machine.call == idleCall {
		s.cancelCall()
	}
}

// EndUse says that a request or stream is over. It leaves the timer alone,
// which fires early and is set again, so that a request costs no timer.
func (s *Service) EndUse() {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machine.inUse--
	s.machine.lastUse = now
}

// NoteUse is how the backend reports use that did not pass through this
// process, such as another replica's.
func (s *Service) NoteUse(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.After(s.machine.lastUse) {
		s.machine.lastUse = at
	}
}

// LastUse returns when the service was last used or woken: now, if it is in use
// or holds a request.
func (s *Service) LastUse() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machine.inUse > 0 || s.machine.pressure != Calm {
		return time.Now()
	}
	return s.machine.lastUse
}
