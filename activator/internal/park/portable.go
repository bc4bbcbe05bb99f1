package park

import (
	"sync"
	"syscall"
	"time"
)

// A portable lot looks at each socket this often. It cannot block in a read,
// which only a deadline ends, and the deadline belongs to the socket's owner.
const (
	lookForBytesEvery  = 10 * time.Millisecond
	lookForHangUpEvery = 250 * time.Millisecond
)

type portableLot struct {
	watchers sync.WaitGroup

	mu       sync.Mutex
	lastSpot Spot
	cancels  map[Spot]chan struct{}
}

func newPortableLot() *portableLot {
	return &portableLot{cancels: map[Spot]chan struct{}{}}
}

func (l *portableLot) Park(socket syscall.RawConn, event Event, sleeper Sleeper) (Spot, error) {
	cancelled := make(chan struct{})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastSpot++
	l.cancels[l.lastSpot] = cancelled
	l.watchers.Go(func() { watch(socket, event, sleeper, cancelled) })
	return l.lastSpot, nil
}

func watch(socket syscall.RawConn, event Event, sleeper Sleeper, cancelled <-chan struct{}) {
	every := lookForHangUpEvery
	if event == Readable {
		every = lookForBytesEvery
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for !Happened(socket, event) {
		select {
		case <-ticker.C:
		case <-cancelled:
			return
		}
	}
	sleeper.Wake()
}

func (l *portableLot) Cancel(spot Spot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancelled, ok := l.cancels[spot]; ok {
		close(cancelled)
		delete(l.cancels, spot)
	}
}

func (l *portableLot) Close() error {
	l.mu.Lock()
	for _, cancelled := range l.cancels {
		close(cancelled)
	}
	clear(l.cancels)
	l.mu.Unlock()
	l.watchers.Wait()
	return nil
}
