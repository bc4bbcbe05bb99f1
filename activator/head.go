package activator

import (
	"errors"
	"time"

	"github.com/http-activator/activator/activator/internal/socket"
	"github.com/http-activator/activator/activator/internal/wire"
)

// readRequest waits for the next head, and leaves an exchange for it.
func (c *conn) readRequest() step {
	if len(c.In.Buffered()) == 0 {
		if err := c.Fill(lingerTime); socket.IsTimeout(err) {
			return c.parkIdle()
		} else if err != nil {
			return closeNow
		}
	}
	if !c.sniffed {
		return c.sniff()
	}
	arrived := time.Now()
	head, err := c.readHead(arrived)
	if head == nil && err == nil {
		// It was only a stray line end, which must not keep a connection for ever.
		if arrived.Sub(c.idleSince) > c.server().limits().KeepAliveTimeout {
			return closeNow
		}
		return proceed
	}
	x := c.newExchange(arrived)
	switch {
	case err == nil:
		x.parse(head)
	case errors.Is(err, wire.ErrHeadTooLarge):
		x.refusal = headerTooLarge
	case socket.IsTimeout(err):
		x.refusal = requestStalled
	default:
		x.refusal = badRequest
	}
	return proceed
}

func (c *conn) readHead(begun time.Time) ([]byte, error) {
	limits := c.server().limits()
	for {
		head, err := c.In.Head(limits.MaxHeader)
		if head != nil || err != nil || len(c.In.Buffered()) == 0 {
			return head, err
		}
		if err := c.fillHead(begun); err != nil {
			return nil, err
		}
	}
}

// fillHead reads more of a head. Its time runs from the first byte, so that a
// trickle cannot keep it going.
func (c *conn) fillHead(begun time.Time) error {
	return c.Fill(c.server().limits().HeaderTimeout - time.Since(begun))
}
