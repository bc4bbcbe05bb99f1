package activator

import (
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/http-activator/activator/routes"
	"github.com/http-activator/activator/scaler"
)

// Put adds a service, or updates the one of that name; its held requests stay.
// A backend other than the present one replaces it, and Put then waits for the
// old one to close.
func (s *Server) Put(name string, policy routes.Policy, backend scaler.Backend) {
	for {
		svc := s.entry(name)
		if svc.put(&policy, backend) {
			return
		}
		<-svc.gone // It was being closed, and its successor may want its port.
	}
}

func (s *Server) entry(name string) *service {
	s.servicesMu.Lock()
	defer s.servicesMu.Unlock()
	if s.services[name] == nil {
		s.services[name] = newService(s, name)
	}
	return s.services[name]
}

// Remove takes a service away without waiting. Its backend is closed once its
// requests are over, or after its hold timeout. A Put before that keeps it.
func (s *Server) Remove(name string) {
	if svc := s.service(name); svc != nil {
		svc.remove()
	}
}

// service returns the service that new requests may use, or nil.
func (s *Server) service(name string) *service {
	s.servicesMu.RLock()
	svc := s.services[name]
	s.servicesMu.RUnlock()
	if svc == nil || !svc.open.Load() {
		return nil
	}
	return svc
}

func (s *Server) allServices() []*service {
	s.servicesMu.RLock()
	defer s.servicesMu.RUnlock()
	return slices.Collect(maps.Values(s.services))
}

// label names the service in a log line. A logger's own context would take 500
// bytes for each service.
func (svc *service) label(line *zerolog.Event, _ zerolog.Level, _ string) {
	line.Str("service", svc.name)
}

// put reports false if the service is past saving.
func (svc *service) put(policy *routes.Policy, backend scaler.Backend) bool {
	svc.changing.Lock()
	defer svc.changing.Unlock()
	svc.mu.Lock()
	if svc.retired {
		svc.mu.Unlock()
		return false
	}
	svc.keep()
	svc.policy.Store(policy)
	scaling := svc.scaling
	svc.mu.Unlock()

	settings := scaler.Settings{HoldTimeout: policy.HoldTimeout, IdleAfter: policy.IdleAfter}
	if backend == svc.backend {
		scaling.Configure(settings)
	} else {
		svc.closeBackend()
		svc.backend = backend
		scaling = scaler.NewService(backend, settings, svc, svc.server.log.Hook(zerolog.HookFunc(svc.label)))
		scaling.Start()
	}

	svc.mu.Lock()
	defer svc.mu.Unlock()
	svc.scaling = scaling
	svc.open.Store(svc.removal == nil)
	svc.reconsider()
	return true
}

// closeBackend leaves the service with no endpoint, so that requests are held.
// The caller holds changing.
func (svc *service) closeBackend() {
	svc.mu.Lock()
	scaling := svc.scaling
	svc.scaling, svc.pressure = nil, scaler.Calm
	svc.view = &scaler.View{Ports: svc.view.Ports}
	for _, lane := range svc.lanes {
		lane.setEndpoints(nil)
	}
	svc.mu.Unlock()
	if scaling != nil {
		scaling.Close()
	}
}

func (svc *service) remove() {
	svc.mu.Lock()
	defer svc.mu.Unlock()
	if svc.removal != nil {
		return
	}
	svc.open.Store(false)
	var removal *time.Timer
	removal = time.AfterFunc(svc.policy.Load().HoldTimeout+time.Second, func() {
		svc.mu.Lock()
		defer svc.mu.Unlock()
		if svc.removal == removal {
			svc.retire(notServed)
		}
	})
	svc.removal = removal
	svc.retireIfDone()
}

func (svc *service) keep() {
	if svc.removal != nil {
		svc.removal.Stop()
		svc.removal = nil
	}
}

func (svc *service) retireIfDone() {
	if svc.removal != nil && svc.admitted == 0 && svc.forwarding == 0 {
		svc.retire(notServed)
	}
}

// retire refuses what is still held, and closes the backend in the background.
func (svc *service) retire(refusal *answer) {
	if svc.retired {
		return
	}
	svc.retired = true
	svc.open.Store(false)
	svc.keep()
	svc.stopHolding(refusal)
	svc.server.closing.Go(svc.close)
}

func (svc *service) close() {
	defer close(svc.gone)
	svc.changing.Lock()
	defer svc.changing.Unlock()
	svc.closeBackend()
	svc.shares.close()
	svc.server.metrics.forget(svc)
	svc.server.servicesMu.Lock()
	defer svc.server.servicesMu.Unlock()
	delete(svc.server.services, svc.name)
}

// wakeAlongside nudges the companions of a service, and theirs in turn.
func (s *Server) wakeAlongside(first *service) {
	seen := map[*service]bool{first: true}
	for next := []*service{first}; len(next) > 0; next = next[1:] {
		for _, name := range next[0].policy.Load().WakeWith {
			switch companion := s.service(name); {
			case companion == nil:
				s.rareLog.Warn().Str("service", next[0].name).Str("wakeWith", name).
					Msg("wakeWith names a service that is not served")
			case !seen[companion]:
				seen[companion], next = true, append(next, companion)
				companion.nudge("alongside " + first.name)
			}
		}
	}
}
