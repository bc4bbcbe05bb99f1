package steering

import (
	"context"
	"time"
)

// leavePatience is how long a replica waits for the next slice to drop it. It
// covers the replacement of a leader that has died.
const leavePatience = leaseDuration + 3*renewPeriod

// Leave takes this replica out of every slice, waits for routers to follow, and
// gives up its Lease. The listeners stay open, for the Server to drain.
func (s *Steerer) Leave(ctx context.Context) {
	s.mu.Lock()
	s.leaving = true
	seen := !s.roster.echoed.IsZero()
	s.mu.Unlock()
	if seen {
		s.announce()
		s.awaitRemoval(ctx)
	}
	s.stop()
	s.running.Wait()
	s.lease.delete(ctx)
}

// awaitRemoval returns once no slice has listed us for as long as routers lag.
// It keeps watching meanwhile, since a write may have been on its way.
func (s *Steerer) awaitRemoval(ctx context.Context) {
	began := time.Now()
	for sleep(ctx, 20*time.Millisecond) {
		s.mu.Lock()
		self := s.roster.members[s.roster.self]
		gone := self != nil && self.leaving && s.listedIn == 0
		listedIn, quiet := s.listedIn, time.Since(s.unlisted)
		s.mu.Unlock()
		switch {
		case gone && quiet >= s.options.Linger:
			s.log.Info().Msg("left the slices")
			return
		case !gone && min(quiet, time.Since(began)) >= leavePatience:
			s.log.Warn().Int("slices", listedIn).Msg("cannot leave the slices; another replica has to take this one out")
			return
		}
	}
}
