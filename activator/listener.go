package activator

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/http-activator/activator/activator/internal/park"
	"github.com/http-activator/activator/routes"
)

// listener is one port, and the way in which its requests find their service.
type listener struct {
	server *Server
	tcp    *net.TCPListener
	// only is set on the port of a single steered Service.
	only *routes.Target
	// otherwise is set on a shared steered port.
	otherwise func(host string) (routes.Target, bool)
	// shared counts the steered Services' uses of the main listener.
	shared atomic.Int32
	// The server's lock guards these.
	parked bool
	spot   park.Spot
}

// Listen opens the main listener, on which host and path pick the service.
func (s *Server) Listen(address string) (net.Addr, error) {
	l := &listener{server: s}
	if err := l.open(address); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.main = l
	return l.tcp.Addr(), nil
}

// ListenFor opens a port on which everything is for one target. TLS and HTTP/2
// are held and then spliced. Closing it leaves open connections alone.
func (s *Server) ListenFor(address netip.AddrPort, target routes.Target) (io.Closer, error) {
	return (&listener{server: s, only: &target}).openSteered(address)
}

// ListenShared opens a port on which Host or SNI picks the service: by the
// routes, or failing that by otherwise. If the port is the main listener's,
// that serves, by the routes alone.
func (s *Server) ListenShared(address netip.AddrPort, otherwise func(host string) (routes.Target, bool)) (io.Closer, error) {
	s.mu.Lock()
	main := s.main
	s.mu.Unlock()
	if main != nil && main.covers(address) {
		main.shared.Add(1)
		return sharedUse{main}, nil
	}
	return (&listener{server: s, otherwise: otherwise}).openSteered(address)
}

type sharedUse struct{ main *listener }

func (u sharedUse) Close() error {
	u.main.shared.Add(-1)
	return nil
}

func (l *listener) covers(address netip.AddrPort) bool {
	own := l.tcp.Addr().(*net.TCPAddr).AddrPort()
	return own.Port() == address.Port() && (own.Addr().IsUnspecified() || own.Addr().Unmap() == address.Addr())
}

func (l *listener) openSteered(address netip.AddrPort) (io.Closer, error) {
	if err := l.open(address.String()); err != nil {
		return nil, err
	}
	return l, nil
}

// steered reports whether clients got here in place of a pod.
func (l *listener) steered() bool { return l.only != nil || l.otherwise != nil }

func (l *listener) route(request routes.Request) (routes.Target, bool) {
	if l.only != nil {
		return *l.only, true
	}
	target, routed := l.server.router.Match(request)
	if !routed && l.otherwise != nil {
		target, routed = l.otherwise(hostName(string(request.Host())))
	}
	if l.steered() {
		target.TLS = routes.BackendTLS{} // The pod gets what its router meant it to get.
	}
	return target, routed
}

// routeServerName routes a TLS connection that will be spliced.
func (l *listener) routeServerName(name string) (routes.Target, bool) {
	target, routed := l.server.router.MatchServerName(name)
	if !routed && l.otherwise != nil {
		return l.otherwise(hostName(name))
	}
	return target, routed
}

func hostName(authority string) string {
	if host, _, err := net.SplitHostPort(authority); err == nil {
		authority = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(authority, "[]"), "."))
}
