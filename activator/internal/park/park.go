// Package park lets a socket wait with no goroutine of its own. On Linux one
// epoll instance watches them all; elsewhere each has a small goroutine.
package park

import "syscall"

// Event is what a parked socket waits for.
type Event uint8

const (
	// Readable is bytes to read, or the peer's leaving.
	Readable Event = iota
	// HangUp is the peer's leaving, even behind unread bytes.
	HangUp
)

// Sleeper is told, once, that its event has happened. Wake must not block. It
// may also be called for no reason, or just after a Cancel.
type Sleeper interface {
	Wake()
}

// Spot names one parked socket.
type Spot uint32

// Lot watches parked sockets. It is safe for concurrent use.
type Lot interface {
	// Park watches a socket for one event. The socket has no other Spot.
	Park(socket syscall.RawConn, event Event, sleeper Sleeper) (Spot, error)
	// Cancel forgets a spot. It must be called for each, woken or not.
	Cancel(spot Spot)
	Close() error
}
