package activator

import (
	"sync/atomic"
	"time"
)

// waitClock times how long a backend has kept us waiting since it last took
// some of a body. One goroutine starts and stops it while another reads it.
type waitClock struct{ since atomic.Pointer[time.Time] }

func (c *waitClock) start() { c.since.Store(new(time.Now())) }

func (c *waitClock) stop() { c.since.Store(nil) }

func (c *waitClock) waited() time.Duration {
	if since := c.since.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}
