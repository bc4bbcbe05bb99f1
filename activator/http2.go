package activator

import (
	"context"
	"log"
	"net"
	"net/http"
	"sync"

	"github.com/rs/zerolog"
)

const (
	mostStreams = 1000
	// A router sends many services' streams on one connection. With net/http's
	// equal windows, one backend that stops reading would stall every upload.
	streamWindow     = 256 << 10
	connectionWindow = 32 * streamWindow
)

// http2Server has net/http speak HTTP/2 on the connections that begin with its
// preface. It is that server's listener, too.
type http2Server struct {
	server http.Server
	conns  chan net.Conn
	closed chan struct{}
	// streams counts handlers, which may outlast a closed connection.
	streams sync.RWMutex
	closing sync.Once
}

// http2Conn carries what a stream needs to know of its connection.
type http2Conn struct {
	net.Conn
	origin *conn
}

type originKey struct{}

func newHTTP2Server(s *Server) *http2Server {
	h := &http2Server{conns: make(chan net.Conn), closed: make(chan struct{})}
	limits := s.limits()
	h.server = http.Server{
		Handler:   h,
		Protocols: new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          mostStreams,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: connectionWindow,
			WriteByteTimeout:              limits.StallTimeout,
		},
		// Twice the limit, so that it is mostly our 431 and not net/http's.
		MaxHeaderBytes:    2 * limits.MaxHeader,
		ReadHeaderTimeout: limits.HeaderTimeout,
		IdleTimeout:       limits.KeepAliveTimeout,
		ErrorLog:          log.New(debugWriter{s.log}, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, originKey{}, c.(http2Conn).origin)
		},
	}
	// Any TLS has been taken off by now.
	h.server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = h.server.Serve(h) }() // It ends only when closed.
	return h
}

func (h *http2Server) adopt(c *conn) step {
	c.peerAddress() // Streams share it from here on.
	select {
	case h.conns <- http2Conn{c.Detach(), c}:
		return handedOver
	case <-h.closed:
		return closeNow
	}
}

func (h *http2Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.streams.RLock()
	defer h.streams.RUnlock()
	serveStream(r.Context().Value(originKey{}).(*conn), w, r)
}

// drain sends GOAWAY and waits for open streams, and cuts them when ctx ends.
func (h *http2Server) drain(ctx context.Context) {
	_ = h.Close()
	if h.server.Shutdown(ctx) != nil {
		_ = h.server.Close()
	}
	h.streams.Lock()
	defer h.streams.Unlock()
}

func (h *http2Server) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *http2Server) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

func (h *http2Server) Addr() net.Addr { return &net.TCPAddr{} }

// debugWriter takes net/http's complaints, which are mostly about clients.
type debugWriter struct{ log zerolog.Logger }

func (w debugWriter) Write(p []byte) (int, error) {
	w.log.Debug().Bytes("detail", p).Msg("HTTP/2")
	return len(p), nil
}
