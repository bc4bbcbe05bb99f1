package activator

import (
	"errors"
	"syscall"
	"time"

	"github.com/http-activator/activator/activator/internal/park"
)

// shedAfter spares a connection whose request may be about to arrive.
const shedAfter = 5 * time.Second

// parkUntil gives up the goroutine and the read buffer. The caller holds the lock.
func (c *conn) parkUntil(event park.Event) error {
	c.In.Shrink()
	spot, err := c.server().lot.Park(c.Raw(), event, c)
	c.spot, c.parked = spot, err == nil
	return err
}

// parkIdle parks a connection that has no request, or closes it if its time is up.
func (c *conn) parkIdle() step {
	limits := c.server().limits()
	allowed := limits.KeepAliveTimeout
	if !c.sniffed {
		allowed = limits.StallTimeout
	}
	left := allowed - time.Since(c.idleSince)
	c.mu.Lock()
	defer c.mu.Unlock()
	if left <= 0 || c.server().draining.Load() || c.parkUntil(park.Readable) != nil {
		// On a busy machine a read can time out with a request already waiting.
		if c.Silent() {
			return closeNow
		}
		return proceed
	}
	c.idleTimer = time.AfterFunc(left, c.wakeIfIdle)
	return parked
}

// Wake implements park.Sleeper.
func (c *conn) Wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unpark()
}

func (c *conn) wakeIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idleTimer != nil {
		c.unpark()
	}
}

// shedIdleIfShort closes the connections that have no request if err says that
// descriptors have run out. They could otherwise keep everyone else out.
func (s *Server) shedIdleIfShort(err error) {
	if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
		return
	}
	s.shedding.Do(func() { s.eachConn((*conn).closeIfIdle) })
}

func (c *conn) closeIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idleTimer != nil && time.Since(c.idleSince) > shedAfter && c.Silent() {
		c.Close()
		c.unpark()
	}
}

// unpark gives a parked connection a goroutine, which finds out why for itself.
func (c *conn) unpark() {
	if !c.parked {
		return
	}
	c.parked = false
	c.server().lot.Cancel(c.spot)
	if c.idleTimer != nil {
		c.idleTimer.Stop()
		c.idleTimer = nil
	}
	go c.run()
}
