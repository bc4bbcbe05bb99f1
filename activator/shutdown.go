package activator

import (
	"context"
	"maps"
	"slices"
	"time"
)

// lastWords is the most that is kept back from a drain for refusing what is
// still held.
const lastWords = time.Second

// Shutdown stops accepting, and lets held requests and open streams finish;
// wakes go on. Just before ctx's deadline it refuses what is still held, and at
// the deadline it cuts what is open and returns ctx's error. Either way it then
// closes every backend.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.mu.Lock()
	s.draining.Store(true)
	listeners := slices.Collect(maps.Keys(s.listeners))
	s.mu.Unlock()
	for _, l := range listeners {
		_ = l.Close() // A listener that fails to close accepts nothing either.
	}
	s.eachConn((*conn).wakeIfIdle)

	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		defer time.AfterFunc(left-min(lastWords, left/4), s.refuseHeld).Stop()
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		s.http2.drain(ctx)
		s.serving.Wait()
	}()
	select {
	case <-drained:
	case <-ctx.Done():
		err = ctx.Err()
		s.refuseHeld()
		s.eachConn((*conn).cut)
		<-drained
	}

	for _, svc := range s.allServices() {
		svc.mu.Lock()
		svc.retire(shuttingDown)
		svc.mu.Unlock()
	}
	s.closing.Wait()
	_ = s.lot.Close() // Nothing is parked any more.
	return err
}

func (s *Server) refuseHeld() {
	for _, svc := range s.allServices() {
		svc.mu.Lock()
		svc.stopHolding(shuttingDown)
		svc.mu.Unlock()
	}
}

func (s *Server) eachConn(do func(*conn)) {
	s.mu.Lock()
	conns := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()
	for _, c := range conns {
		do(c)
	}
}
