package activator

import (
	"time"

	"github.com/http-activator/activator/activator/internal/socket"
)

// tunnel copies bytes both ways, those already buffered first, and closes the
// backend's connection. Each side may end its half first; a break on one side
// is a break on the other.
func (c *conn) tunnel(backend *socket.Conn) step {
	defer backend.Close()
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		if c.Pipe(backend) != nil {
			backend.Reset()
		}
	}()
	if backend.Pipe(&c.Conn) != nil {
		c.Reset()
	}
	select {
	case <-uploaded:
	case <-time.After(c.server().limits().StallTimeout):
		// The backend has ended, and the client has not taken the hint.
		c.Close()
		backend.Close()
		<-uploaded
	}
	return closeNow
}
