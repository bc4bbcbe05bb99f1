package activator

import (
	"time"

	"github.com/http-activator/activator/activator/internal/socket"
)

// leastBytesPerSecond is the slowest that a body may arrive, averaged over the
// stall timeout.
const leastBytesPerSecond = 16

// pace tells a slow upload from one that would trickle for ever. It counts only
// the time spent waiting for the client.
type pace struct {
	window, waited time.Duration
	received       int
}

// fill reads once. It times out, and starts afresh, when the client falls behind.
func (p *pace) fill(c *conn) error {
	before, begun := len(c.In.Buffered()), time.Now()
	err := c.Fill(p.left())
	p.note(len(c.In.Buffered())-before, time.Since(begun))
	if socket.IsTimeout(err) {
		p.reset()
	}
	return err
}

func (p *pace) left() time.Duration { return p.window - p.waited }

func (p *pace) note(received int, waited time.Duration) {
	p.received += received
	p.waited += waited
	if float64(p.received) >= leastBytesPerSecond*p.window.Seconds() {
		p.reset()
	}
}

func (p *pace) reset() { p.received, p.waited = 0, 0 }
