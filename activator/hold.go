package activator

import (
	"errors"

	"github.com/http-activator/activator/activator/internal/park"
	"github.com/http-activator/activator/activator/internal/socket"
)

// release implements client.
func (x *exchange) release() {
	c := x.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.released = true
	if c.parked {
		c.unpark()
	} else {
		c.Interrupt()
	}
}

// hold spools the body as it arrives, and then parks. It reports false if it
// has parked, and true once the visit has an endpoint or a refusal.
func (x *exchange) hold() (released bool) {
	c := x.conn
	refusal := x.spoolBody()
	if refusal == nil && !x.isReleased() && park.Happened(c.Raw(), park.HangUp) {
		refusal = clientLeft
	}
	c.mu.Lock()
	if refusal == nil && !c.released {
		event := park.HangUp
		if !x.Body.Done() {
			event = park.Readable
		}
		if c.parkUntil(event) == nil {
			c.mu.Unlock()
			return false
		}
		refusal = allFull
	}
	c.mu.Unlock()
	if refusal != nil {
		x.service.withdraw(&x.visit, refusal)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.released, x.holding = false, false
	c.Resume()
	return true
}

// spoolBody returns when the body is whole, the request has been released, or the
// client is waiting for the application's 100 Continue.
func (x *exchange) spoolBody() *answer {
	pace := pace{window: x.conn.server().limits().StallTimeout}
	for {
		if len(x.pending) > 0 {
			if x.isReleased() {
				return nil // There is no need to spool what is about to be sent.
			}
			if x.spool == nil {
				x.spool = x.newSpool()
			}
			if refusal := x.keep(x.spool, x.pending, x.Body.Size()); refusal != nil {
				return refusal
			}
		}
		if x.pending = nil; x.Body.Done() || x.isReleased() {
			return nil
		}
		var err error
		if x.continued {
			err = pace.fill(x.conn)
		} else {
			err = x.conn.Fill(lingerTime)
		}
		switch {
		case errors.Is(err, socket.ErrInterrupted), socket.IsTimeout(err) && !x.continued:
			return nil
		case socket.IsTimeout(err):
			return requestStalled
		case err != nil:
			return clientLeft
		}
		var refusal *answer
		if x.pending, refusal = x.scanBody(); refusal != nil {
			return refusal
		}
		x.continued = true
	}
}

func (x *exchange) isReleased() bool {
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	return x.conn.released
}
