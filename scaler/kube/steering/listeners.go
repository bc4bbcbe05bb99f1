package steering

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/http-activator/activator/routes"
)

// Server opens the listeners.
type Server interface {
	ListenFor(address netip.AddrPort, target routes.Target) (io.Closer, error)
	ListenShared(address netip.AddrPort, otherwise func(host string) (routes.Target, bool)) (io.Closer, error)
}

// listener is one port, on each of this replica's addresses.
type listener struct {
	// holder has no service if the port is shared.
	holder  claim
	sockets []io.Closer
}

// listeners keeps this replica's ports as the ledger has them.
type listeners struct {
	server    Server
	addresses []netip.Addr
	linger    time.Duration
	// budget bounds the ports, so that descriptors are left for requests.
	budget int
	// otherwise picks the Service on a shared port where no route does.
	otherwise func(port uint16, host string) (routes.Target, bool)
	log       zerolog.Logger

	byPort map[uint16]*listener
	// open has the ports that lead to their holders. refused has those that
	// something else has taken, which the leader then keeps clear of.
	open, refused portSet
	// abandoned holds since when each open port has had no claim.
	abandoned map[uint16]time.Time
	// failed holds the ports that are worth another try.
	failed map[uint16]struct{}
}

// follow brings a port in line with its claims.
func (l *listeners) follow(port uint16, claims []claim, now time.Time) {
	current := l.byPort[port]
	if len(claims) == 0 {
		delete(l.failed, port)
		if current != nil {
			l.abandoned[port] = now // Routers go on sending for a while.
		}
		return
	}
	delete(l.abandoned, port)
	holder := claims[0]
	if holder.shared {
		holder = claim{shared: true}
	}
	if current != nil && current.holder == holder {
		return
	}
	l.close(port)
	l.note(port, claims[0].service, l.listen(port, holder))
}

func (l *listeners) listen(port uint16, holder claim) error {
	if len(l.byPort) >= l.budget {
		return fmt.Errorf("%d ports are open, which is half of the descriptor limit: raise it (ulimit -n)", len(l.byPort))
	}
	opened := &listener{holder: holder}
	l.byPort[port] = opened
	for _, address := range l.addresses {
		socket, err := l.bind(netip.AddrPortFrom(address, port), holder)
		if err != nil {
			l.close(port)
			return err
		}
		opened.sockets = append(opened.sockets, socket)
	}
	l.open.add(port)
	return nil
}

func (l *listeners) bind(address netip.AddrPort, holder claim) (io.Closer, error) {
	if !holder.shared {
		return l.server.ListenFor(address, holder.target())
	}
	return l.server.ListenShared(address, func(host string) (routes.Target, bool) { return l.otherwise(address.Port(), host) })
}

func (l *listeners) note(port uint16, service string, err error) {
	switch {
	case err == nil:
		delete(l.failed, port)
		l.refused.remove(port)
	case errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES):
		delete(l.failed, port)
		if !l.refused.has(port) {
			l.log.Warn().Err(err).Str("service", service).Msg("cannot listen on a steered port; the Service gets another")
		}
		l.refused.add(port)
	default:
		// One cause tends to fail thousands of ports: it is logged for the first.
		if len(l.failed) == 0 {
			l.log.Error().Err(err).Str("service", service).Msg("cannot listen on a steered port; this replica stays out of its slice, and retries")
		}
		l.failed[port] = struct{}{}
	}
}

// tend closes the ports that routers have forgotten, and retries those that failed.
func (l *listeners) tend(claims map[uint16][]claim, now time.Time) {
	for port, since := range l.abandoned {
		if now.Sub(since) >= l.linger {
			l.close(port)
		}
	}
	for port := range l.failed {
		if len(l.byPort) < l.budget {
			l.follow(port, claims[port], now)
		}
	}
}

func (l *listeners) close(port uint16) {
	if current := l.byPort[port]; current != nil {
		for _, socket := range current.sockets {
			_ = socket.Close() // The port is given up either way.
		}
	}
	delete(l.byPort, port)
	delete(l.abandoned, port)
	l.open.remove(port)
}

// socketBudget is half of the descriptors.
func socketBudget() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1 << 16
	}
	return int(min(limit.Cur, 1<<20) / 2)
}
