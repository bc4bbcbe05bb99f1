// Package upstream keeps the connections to one endpoint. It never sends a
// request itself, so whether one may have arrived is always the caller's to know.
package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/http-activator/activator/activator/internal/socket"
)

const (
	// dialTimeout outlasts one retransmitted SYN.
	dialTimeout      = 2 * time.Second
	handshakeTimeout = 10 * time.Second
	// A connection that is unused from one sweep to the next is closed.
	sweepEvery = 15 * time.Second
	mostIdle   = 256
)

// ErrHandshake means that the endpoint is there, and TLS with it cannot work.
var ErrHandshake = errors.New("TLS handshake with the backend failed")

// Pool is safe for concurrent use.
type Pool struct {
	address string
	tls     *tls.Config
	// dialingHTTP2 makes a burst of streams share one new connection.
	dialingHTTP2 singleflight.Group

	mu   sync.Mutex
	idle []*socket.Conn
	// unused counts the connections, from the bottom of idle, that have lain
	// there since the last sweep.
	unused  int
	clients []*client
	sweeper *time.Timer
	closed  bool
}

// NewPool returns an empty pool. A nil config means plain text.
func NewPool(address string, config *tls.Config) *Pool {
	return &Pool{address: address, tls: config}
}

// Get returns a new connection, or a reused one that was open and silent a
// moment ago. After an error nothing has been sent.
func (p *Pool) Get() (conn *socket.Conn, reused bool, err error) {
	for conn := p.pop(); conn != nil; conn = p.pop() {
		if conn.Silent() {
			return conn, true, nil
		}
		conn.Close() // The backend has closed it, or said something unasked.
	}
	conn, err = p.dial("http/1.1")
	return conn, false, err
}

func (p *Pool) pop() (conn *socket.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		conn, p.idle[last] = p.idle[last], nil
		p.idle, p.unused = p.idle[:last], min(p.unused, last)
	}
	return conn
}

func (p *Pool) dial(protocol string) (*socket.Conn, error) {
	tcp, err := net.DialTimeout("tcp", p.address, dialTimeout)
	if err != nil {
		return nil, err
	}
	conn := new(socket.Conn)
	if err = conn.Init(tcp.(*net.TCPConn)); err == nil && p.tls != nil {
		err = p.handshake(conn, protocol)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (p *Pool) handshake(conn *socket.Conn, protocol string) error {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	config := p.tls.Clone()
	config.NextProtos = []string{protocol}
	err := conn.StartTLS(ctx, tls.Client, config)
	var (
		unverified *tls.CertificateVerificationError
		notTLS     tls.RecordHeaderError
		alert      *net.OpError
	)
	if errors.As(err, &unverified) || errors.As(err, &notTLS) || errors.As(err, &alert) && alert.Op == "remote error" {
		return fmt.Errorf("%w: %w", ErrHandshake, err)
	}
	return err
}

// Put takes back a connection whose response has been read to its end.
func (p *Pool) Put(conn *socket.Conn) {
	spoken := conn.HasUnread()
	conn.In.Shrink()
	p.mu.Lock()
	defer p.mu.Unlock()
	if spoken || p.closed || len(p.idle) == mostIdle {
		conn.Close()
		return
	}
	p.idle = append(p.idle, conn)
	p.scheduleSweep()
}

// Flush closes the idle connections. Where one has broken, others may have.
func (p *Pool) Flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeOldest(len(p.idle))
}

// Close closes every connection, those in use as soon as they are done.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.closeOldest(len(p.idle))
	p.clients = slices.DeleteFunc(p.clients, (*client).closeIfIdle)
	if len(p.clients) == 0 && p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
}

func (p *Pool) closeOldest(n int) {
	for _, conn := range p.idle[:n] {
		conn.Close()
	}
	p.idle = slices.Delete(p.idle, 0, n)
	p.unused = len(p.idle)
}

func (p *Pool) scheduleSweep() {
	if p.sweeper == nil && len(p.idle)+len(p.clients) > 0 {
		p.sweeper = time.AfterFunc(sweepEvery, p.sweep)
	}
}

func (p *Pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeOldest(p.unused)
	p.clients = slices.DeleteFunc(p.clients, (*client).closeIfUnused)
	p.sweeper = nil
	p.scheduleSweep()
}
