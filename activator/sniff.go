package activator

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/http-activator/activator/routes"
)

const (
	tlsHandshakeRecord = 0x16
	http2Preface       = "PRI * HTTP/2.0\r\n"
)

// sniff tells TLS and HTTP/2 from HTTP/1 by a connection's first bytes.
func (c *conn) sniff() step {
	l, begun := c.listener, time.Now()
	if c.In.Buffered()[0] == tlsHandshakeRecord && !c.Secure() {
		switch {
		case l.only != nil:
			return c.beginSplice(*l.only, true)
		case !l.steered() && c.server().listenerTLS != nil:
			return c.terminateTLS()
		case l.steered() || l.shared.Load() > 0:
			return c.spliceByServerName(begun)
		}
		c.server().rareLog.Warn().Str("client", c.peerAddress()).Msg("a client spoke TLS, but no certificate is configured")
		return closeNow
	}
	for c.mayBeHTTP2() && len(c.In.Buffered()) < len(http2Preface) {
		if c.fillHead(begun) != nil {
			break // Reading the head fails too, and answers.
		}
	}
	c.sniffed = true
	switch {
	case len(c.In.Buffered()) < len(http2Preface) || !c.mayBeHTTP2():
		return proceed
	case l.only != nil:
		return c.beginSplice(*l.only, true)
	}
	return c.server().http2.adopt(c)
}

func (c *conn) mayBeHTTP2() bool {
	first := c.In.Buffered()
	return strings.HasPrefix(http2Preface, string(first[:min(len(first), len(http2Preface))]))
}

func (c *conn) terminateTLS() step {
	s := c.server()
	ctx, cancel := context.WithTimeout(context.Background(), s.limits().HeaderTimeout)
	defer cancel()
	if err := c.StartTLS(ctx, tls.Server, s.listenerTLS); err != nil {
		s.log.Debug().Err(err).Str("client", c.peerAddress()).Msg("TLS handshake failed")
		return closeNow
	}
	return proceed
}

func (c *conn) beginSplice(target routes.Target, routed bool) step {
	x := c.newExchange(time.Now())
	x.opaque, target.TLS = true, routes.BackendTLS{}
	x.begin(c.server(), target, routed)
	return proceed
}

var errHelloRead = errors.New("the ClientHello has been read")

// spliceByServerName lets crypto/tls parse the ClientHello, and stops it there.
func (c *conn) spliceByServerName(begun time.Time) step {
	name := ""
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name = hello.ServerName
		return nil, errHelloRead
	}}
	if err := tls.Server(&peeker{conn: c, begun: begun}, config).Handshake(); !errors.Is(err, errHelloRead) {
		return closeNow
	}
	return c.beginSplice(c.listener.routeServerName(name))
}

// peeker reads a connection without consuming it, and writes nothing. A
// handshake calls no other method of net.Conn.
type peeker struct {
	net.Conn
	conn   *conn
	begun  time.Time
	offset int
}

func (p *peeker) Read(into []byte) (int, error) {
	if p.offset >= p.conn.server().limits().MaxHeader {
		return 0, io.ErrShortBuffer
	}
	if p.offset == len(p.conn.In.Buffered()) {
		if err := p.conn.fillHead(p.begun); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.conn.In.Buffered()[p.offset:])
	p.offset += n
	return n, nil
}

func (*peeker) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
