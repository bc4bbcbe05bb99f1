package activator

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/http-activator/activator/activator/internal/park"
	"github.com/http-activator/activator/activator/internal/socket"
)

// acceptPause is the wait after a failed accept, as when descriptors run out.
const acceptPause = 20 * time.Millisecond

func (l *listener) open(address string) error {
	opened, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	l.tcp = opened.(*net.TCPListener)
	s := l.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() {
		return errors.Join(errors.New("the activator is shutting down"), opened.Close())
	}
	s.listeners[l] = struct{}{}
	s.limitHeld()
	if !l.parks() || !l.park() {
		s.serving.Go(l.accept)
	}
	return nil
}

// parks reports whether the listener is one of thousands, most of them unused.
func (l *listener) parks() bool { return l.only != nil }

// park waits for a client with no goroutine. The caller holds the server's lock.
func (l *listener) park() (parked bool) {
	raw, err := l.tcp.SyscallConn()
	if err == nil {
		l.spot, err = l.server.lot.Park(raw, park.Readable, l)
	}
	l.parked = err == nil
	return l.parked
}

func (l *listener) unpark() (wasParked bool) {
	if wasParked, l.parked = l.parked, false; wasParked {
		l.server.lot.Cancel(l.spot)
	}
	return wasParked
}

// Wake implements park.Sleeper.
func (l *listener) Wake() {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	if l.unpark() {
		l.server.serving.Go(l.accept)
	}
}

func (l *listener) accept() {
	s := l.server
	for {
		if l.parks() {
			_ = l.tcp.SetDeadline(time.Now().Add(lingerTime)) // If it is closed, so says Accept.
		}
		tcp, err := l.tcp.AcceptTCP()
		switch {
		case err == nil:
			s.adopt(l, tcp)
		case errors.Is(err, net.ErrClosed):
			return
		case socket.IsTimeout(err):
			s.mu.Lock()
			parked := l.park()
			s.mu.Unlock()
			if parked {
				return
			}
		default:
			s.rareLog.Warn().Err(err).Msg("cannot accept a connection; trying again")
			s.shedIdleIfShort(err)
			time.Sleep(acceptPause)
		}
	}
}

// Close stops accepting. It may be called again.
func (l *listener) Close() error {
	err := l.tcp.Close() // First, so that it cannot park again.
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	l.unpark()
	delete(l.server.listeners, l)
	l.server.limitHeld()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
