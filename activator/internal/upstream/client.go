package upstream

import (
	"context"
	"net"
	"net/http"
	"slices"
)

// responseWindow bounds what is buffered of an HTTP/2 response that its client
// is not reading.
const responseWindow = 256 << 10

// client is a connection that net/http speaks on, for requests that arrived
// over HTTP/2. Unlike a Transport, a ClientConn never retries.
type client struct {
	conn  *http.ClientConn
	http2 bool
	used  bool
}

// Reserve returns a connection on which RoundTrip must be called, once. After
// an error nothing has been sent.
func (p *Pool) Reserve(http2 bool, maxHeader int) (conn *http.ClientConn, err error) {
	for conn == nil && err == nil {
		switch conn = p.reserveOpen(http2); {
		case conn != nil:
		case http2:
			// Those who wait share a failure, and after a success look again.
			_, err, _ = p.dialingHTTP2.Do("", func() (_ any, err error) {
				conn, err = p.reserveNew(http2, maxHeader)
				return nil, err
			})
		default:
			conn, err = p.reserveNew(http2, maxHeader)
		}
	}
	return conn, err
}

func (p *Pool) reserveNew(http2 bool, maxHeader int) (*http.ClientConn, error) {
	conn, err := p.dialClient(http2, maxHeader)
	if err != nil {
		return nil, err
	}
	if err := conn.Reserve(); err != nil {
		_ = conn.Close()
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients = append(p.clients, &client{conn: conn, http2: http2, used: true})
	p.scheduleSweep()
	return conn, nil
}

func (p *Pool) reserveOpen(http2 bool) *http.ClientConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients = slices.DeleteFunc(p.clients, func(c *client) bool { return c.conn.Err() != nil && c.closeIfIdle() })
	for _, c := range p.clients {
		if c.http2 == http2 && c.conn.Reserve() == nil {
			c.used = true
			return c.conn
		}
	}
	return nil
}

// dialClient does any TLS itself, so net/http sees plain text either way.
func (p *Pool) dialClient(http2 bool, maxHeader int) (*http.ClientConn, error) {
	protocols, name := new(http.Protocols), "http/1.1"
	if http2 {
		name = "h2"
	}
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	conn, err := p.dial(name)
	if err != nil {
		return nil, err
	}
	greeting := newGreeting(conn.Detach())
	transport := &http.Transport{
		Protocols:              protocols,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: responseWindow},
		DisableCompression:     true,
		MaxResponseHeaderBytes: int64(maxHeader),
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return greeting, nil },
	}
	opened, err := transport.NewClientConn(context.Background(), "http", p.address)
	if err == nil && http2 {
		err = greeting.wait()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return opened, nil
}

func (c *client) closeIfIdle() bool {
	if c.conn.InFlight() > 0 {
		return false
	}
	// Saying goodbye can block on a stuck peer, and the caller holds a lock.
	go func() { _ = c.conn.Close() }()
	return true
}

func (c *client) closeIfUnused() bool {
	used := c.used
	c.used = false
	return !used && c.closeIfIdle()
}
