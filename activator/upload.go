package activator

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/http-activator/activator/activator/internal/socket"
)

const spoolReadSize = 32 << 10

// upload sends a body while the attempt reads the response, which may come
// early. Until it stops, it owns the exchange's body and the client's reads. A
// nil upload is one that finished at once.
type upload struct {
	x       *exchange
	backend *socket.Conn
	done    chan struct{}
	// whole is set, before done closes, if the backend was sent all of it.
	whole bool

	// allRead is set once the client has nothing more to send.
	allRead atomic.Bool
	// The client cannot be blamed for silence before it is invited to send,
	// nor while a response streams.
	invited, responding atomic.Bool
	// backendsTurn runs except while we wait for the client.
	backendsTurn waitClock
	failure      atomic.Pointer[answer]
}

func startUpload(x *exchange, backend *socket.Conn, withSpool bool) *upload {
	x.detach()
	u := &upload{x: x, backend: backend, done: make(chan struct{})}
	u.allRead.Store(x.Body.Done())
	u.invited.Store(x.continued)
	u.backendsTurn.start()
	go func() {
		defer close(u.done)
		err := u.run(withSpool)
		u.whole = err == nil
		// A failed write is left for the reader: the backend may have answered.
		if refusal := (*answer)(nil); errors.As(err, &refusal) {
			u.failure.Store(refusal)
			backend.Interrupt()
		}
	}()
	return u
}

func (u *upload) run(withSpool bool) error {
	if withSpool {
		if err := u.sendSpool(); err != nil {
			return err
		}
	}
	pace := pace{window: u.x.conn.server().limits().StallTimeout}
	for !u.x.Body.Done() {
		piece, err := u.receive(&pace)
		if err == nil {
			err = u.send(piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *upload) sendSpool() error {
	piece := make([]byte, spoolReadSize)
	for offset := int64(0); offset < u.x.spool.Len(); offset += spoolReadSize {
		n, err := u.x.spool.ReadAt(piece, offset)
		if err != nil && err != io.EOF {
			return spoolFailed
		}
		if err := u.send(piece[:n]); err != nil {
			return err
		}
	}
	return u.send(u.x.pending)
}

func (u *upload) send(piece []byte) error {
	u.backendsTurn.start()
	_, err := u.backend.Write(piece, socket.Forever)
	return err
}

func (u *upload) receive(pace *pace) ([]byte, error) {
	for {
		if u.invited.Load() {
			u.backendsTurn.stop()
		}
		excused := u.mayBeSilent()
		switch err := pace.fill(u.x.conn); {
		case err == nil:
			return u.scan()
		case errors.Is(err, socket.ErrInterrupted):
			return nil, err
		case !socket.IsTimeout(err):
			return nil, clientLeft
		case !excused && !u.mayBeSilent():
			return nil, requestStalled
		}
	}
}

func (u *upload) mayBeSilent() bool { return !u.invited.Load() || u.responding.Load() }

func (u *upload) scan() ([]byte, error) {
	piece, refusal := u.x.scanBody()
	if refusal != nil {
		return nil, refusal
	}
	u.invited.Store(true)
	u.allRead.Store(u.x.Body.Done())
	return piece, nil
}

func (u *upload) clientIsDone() bool { return u == nil || u.allRead.Load() }

func (u *upload) finished() bool {
	if u == nil {
		return true
	}
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

// stop ends the upload, at the cost of the backend's connection if it is still
// running, and reports whether the whole body was sent.
func (u *upload) stop() (whole bool) {
	if u == nil {
		return true
	}
	if u.finished() {
		return u.whole
	}
	u.backend.Close()
	u.x.conn.Interrupt()
	<-u.done
	u.x.conn.Resume()
	return false
}
