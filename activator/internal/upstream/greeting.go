package upstream

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// ErrNotHTTP2 means that the endpoint is there, and speaks something else.
var ErrNotHTTP2 = errors.New("the backend does not speak HTTP/2: set its protocol to http1")

// greeting tells when net/http has taken in an HTTP/2 backend's settings. Until
// then it assumes room for 100 streams, and a backend with less refuses the rest.
type greeting struct {
	net.Conn
	writes atomic.Int64
	heard  atomic.Bool
	over   chan error
}

func newGreeting(conn net.Conn) *greeting { return &greeting{Conn: conn, over: make(chan error, 1)} }

func (g *greeting) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	if n > 0 {
		g.heard.Store(true)
	}
	return n, err
}

// Write counts: the first is the preface, and the second acknowledges the settings.
func (g *greeting) Write(p []byte) (int, error) {
	if g.writes.Add(1) == 2 {
		g.end(nil)
	}
	return g.Conn.Write(p)
}

func (g *greeting) Close() error {
	g.end(io.ErrUnexpectedEOF)
	return g.Conn.Close()
}

func (g *greeting) end(err error) {
	select {
	case g.over <- err:
	default:
	}
}

func (g *greeting) wait() (err error) {
	select {
	case err = <-g.over:
	case <-time.After(handshakeTimeout):
		err = os.ErrDeadlineExceeded
	}
	if err != nil && g.heard.Load() {
		return ErrNotHTTP2
	}
	return err
}
