package park

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// pollHangUp shows the peer's FIN even behind unread bytes.
const pollHangUp = unix.POLLRDHUP

type epollLot struct {
	// file puts the epoll descriptor in the runtime's poller, so that waiting
	// on it blocks no thread.
	file  *os.File
	epoll syscall.RawConn
	done  chan struct{}

	mu       sync.Mutex
	lastSpot Spot
	sleepers map[Spot]Sleeper
}

// NewLot returns the best Lot that the system allows.
func NewLot() Lot {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return newPortableLot()
	}
	err = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "epoll")
	epoll, rawErr := file.SyscallConn()
	if errors.Join(err, rawErr) != nil {
		_ = file.Close()
		return newPortableLot()
	}
	lot := &epollLot{file: file, epoll: epoll, done: make(chan struct{}), sleepers: map[Spot]Sleeper{}}
	go lot.run()
	return lot
}

func (l *epollLot) Park(socket syscall.RawConn, event Event, sleeper Sleeper) (Spot, error) {
	l.mu.Lock()
	for l.lastSpot++; l.sleepers[l.lastSpot] != nil; {
		l.lastSpot++
	}
	spot := l.lastSpot
	l.sleepers[spot] = sleeper
	l.mu.Unlock()

	// The event carries the spot, not the descriptor, whose number is reused.
	wanted := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(spot)}
	if event == Readable {
		wanted.Events |= unix.EPOLLIN
	}
	if err := l.arm(socket, wanted); err != nil {
		l.Cancel(spot)
		return 0, err
	}
	return spot, nil
}

// arm relies on a socket staying registered, disarmed or not, until it closes.
func (l *epollLot) arm(socket syscall.RawConn, wanted unix.EpollEvent) error {
	var socketErr, armErr error
	epollErr := l.epoll.Control(func(epoll uintptr) {
		socketErr = socket.Control(func(fd uintptr) {
			if armErr = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, int(fd), &wanted); armErr == unix.ENOENT {
				armErr = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_ADD, int(fd), &wanted)
			}
		})
	})
	return errors.Join(epollErr, socketErr, armErr)
}

func (l *epollLot) Cancel(spot Spot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sleepers, spot)
}

func (l *epollLot) Close() error {
	err := l.file.Close()
	<-l.done
	return err
}

func (l *epollLot) run() {
	defer close(l.done)
	events := make([]unix.EpollEvent, 128)
	// Read returns only when the file is closed.
	_ = l.epoll.Read(func(epoll uintptr) bool {
		for {
			n, err := unix.EpollWait(int(epoll), events, 0)
			for _, event := range events[:max(n, 0)] {
				l.wake(Spot(event.Fd))
			}
			if n < len(events) && err != unix.EINTR {
				return false
			}
		}
	})
}

func (l *epollLot) wake(spot Spot) {
	l.mu.Lock()
	sleeper := l.sleepers[spot]
	l.mu.Unlock()
	if sleeper != nil {
		sleeper.Wake()
	}
}
