// Package socket is a buffered TCP or TLS connection whose deadlines are cheap
// and whose reads can be interrupted.
package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/http-activator/activator/activator/internal/wire"
)

// Forever is the patience of a call that never times out.
const Forever = 100 * 365 * 24 * time.Hour

// ErrInterrupted is what Fill returns between Interrupt and Resume.
var ErrInterrupted = errors.New("read interrupted")

// Conn may have one reader and one writer at a time.
type Conn struct {
	// In holds the bytes that Fill has read.
	In wire.Reader

	// secure is nil for plain text.
	secure          *tls.Conn
	tcp             *net.TCPConn
	raw             syscall.RawConn
	readBy, writeBy deadline
	interrupted     atomic.Bool
}

// Init makes c read and write tcp.
func (c *Conn) Init(tcp *net.TCPConn) (err error) {
	c.tcp = tcp
	c.raw, err = tcp.SyscallConn()
	return err
}

// Raw returns the TCP socket, for watching.
func (c *Conn) Raw() syscall.RawConn { return c.raw }

// RemoteAddr returns the peer's address.
func (c *Conn) RemoteAddr() *net.TCPAddr { return c.tcp.RemoteAddr().(*net.TCPAddr) }

// Secure reports whether the connection speaks TLS.
func (c *Conn) Secure() bool { return c.secure != nil }

func (c *Conn) stream() io.ReadWriter {
	if c.Secure() {
		return c.secure
	}
	return c.plain()
}

// StartTLS does a handshake, as client or server, over whatever is buffered.
func (c *Conn) StartTLS(ctx context.Context, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) error {
	c.secure = side(c.Detach(), config)
	return c.secure.HandshakeContext(ctx)
}

// Fill reads once into In, waiting for about as long as patience.
func (c *Conn) Fill(patience time.Duration) error {
	if err := c.allowRead(patience); err != nil {
		return err
	}
	// Interrupt sets the flag and then the deadline, so one of the two is seen.
	if c.interrupted.Load() {
		return ErrInterrupted
	}
	err := c.In.Fill(c.stream())
	if err != nil && IsTimeout(err) && c.interrupted.Load() {
		return ErrInterrupted
	}
	return err
}

func (c *Conn) allowRead(patience time.Duration) error {
	if at, moved := c.readBy.extend(patience); moved {
		return c.tcp.SetReadDeadline(at)
	}
	return nil
}

// Ask is a Write of a whole request and then a Fill, less the read that would
// find no answer yet. Unless it has written all of p, it has done no more than
// begin the Write, and returns no error. The connection must just have been
// Silent: bytes that came earlier would go unnoticed until patience ran out.
func (c *Conn) Ask(p []byte, patience time.Duration) (written int, err error) {
	if c.Secure() || c.allowRead(patience) != nil {
		return 0, nil
	}
	return c.askPlain(p)
}

// HasUnread reports whether bytes were taken from the socket and not consumed,
// which Silent cannot see. If so, the connection is good only for Close.
func (c *Conn) HasUnread() bool {
	if buffered := len(c.In.Buffered()) > 0; buffered || !c.Secure() {
		return buffered
	}
	// Past its deadline, crypto/tls gives only what it has read ahead.
	_ = c.tcp.SetReadDeadline(time.Unix(1, 0))
	c.readBy = 0
	return !IsTimeout(c.In.Fill(c.secure))
}

// Interrupt makes Fill fail, now and until Resume. Nothing that was read is lost.
func (c *Conn) Interrupt() {
	c.interrupted.Store(true)
	_ = c.tcp.SetReadDeadline(time.Unix(1, 0)) // If it is closed, Fill fails anyway.
}

// Resume undoes an Interrupt that has returned. No Fill may be running.
func (c *Conn) Resume() {
	c.interrupted.Store(false)
	c.readBy = 0
}

// Write sends all of p, unless the peer takes nothing for as long as patience.
func (c *Conn) Write(p []byte, patience time.Duration) (written int, err error) {
	for {
		if at, moved := c.writeBy.extend(patience); moved {
			if err := c.tcp.SetWriteDeadline(at); err != nil {
				return written, err
			}
		}
		n, err := c.stream().Write(p[written:])
		if written += n; err == nil || n == 0 || !IsTimeout(err) {
			return written, err
		}
	}
}

// CloseWrite tells the peer that nothing more is coming.
func (c *Conn) CloseWrite() {
	// Errors mean that the peer has gone, which the next read shows.
	if c.Secure() {
		_ = c.secure.CloseWrite()
	}
	_ = c.tcp.CloseWrite()
}

// Close closes the socket, and never blocks. Any goroutine may call it.
func (c *Conn) Close() { _ = c.tcp.Close() }

// Reset closes the socket so that the peer sees an error, not an end.
func (c *Conn) Reset() {
	_ = c.tcp.SetLinger(0)
	c.Close()
}

// Detach returns a net.Conn that begins with the buffered bytes. From then on,
// read only from that.
func (c *Conn) Detach() net.Conn {
	unread := append([]byte(nil), c.In.Buffered()...)
	c.In.Discard(len(unread))
	c.In.Shrink()
	c.readBy, c.writeBy = 0, 0
	_ = c.tcp.SetDeadline(time.Time{})
	if c.Secure() {
		return &replaying{Conn: c.secure, unread: unread}
	}
	return &replaying{Conn: c.tcp, unread: unread}
}

type replaying struct {
	net.Conn
	unread []byte
}

func (r *replaying) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Pipe copies to another connection until c ends, and passes that end on.
func (c *Conn) Pipe(to *Conn) error {
	for {
		if buffered := c.In.Buffered(); len(buffered) > 0 {
			if _, err := to.Write(buffered, Forever); err != nil {
				return err
			}
			c.In.Discard(len(buffered))
		}
		if err := c.Fill(Forever); err == io.EOF {
			to.CloseWrite()
			return nil
		} else if err != nil {
			return err
		}
	}
}

// IsTimeout reports whether a Fill or a Write ran out of patience.
func IsTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// deadline is the one last set on a socket, as time since epoch.
type deadline time.Duration

var epoch = time.Now()

// extend moves the deadline only if it is off by more than a sixteenth: moving
// it costs a runtime timer, and a busy connection would do so for every request.
func (d *deadline) extend(patience time.Duration) (at time.Time, moved bool) {
	wanted, slack := deadline(time.Since(epoch)+patience), deadline(patience/16)
	if wanted <= *d && *d <= wanted+slack {
		return at, false
	}
	*d = wanted + slack
	return epoch.Add(time.Duration(*d)), true
}
