package activator

import (
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/http-activator/activator/buffer"
)

const streamPiece = 8 << 10

// streamBody spools an HTTP/2 request's body while it is held. A read of such a
// body cannot be interrupted, so at release the spooler's last read is left to
// finish, and its bytes become the tail. The body is then, in order: the spool,
// the tail, and what the client has yet to send.
type streamBody struct {
	stream *stream
	writer http.ResponseWriter
	// failed is closed when the body is found to be at fault.
	failed chan struct{}
	// responding is set once the client cannot be blamed for silence.
	responding atomic.Bool
	// pace belongs to whoever is reading from the client.
	pace pace

	mu      sync.Mutex
	changed sync.Cond
	spool   *buffer.Spool
	tail    []byte
	// spooling is set while the request is held; reading, while the spooler runs.
	spooling, reading bool
	// ended is io.EOF, or why no more can be read.
	ended     error
	fault     *answer
	discarded bool
}

func newStreamBody(st *stream, w http.ResponseWriter) *streamBody {
	b := &streamBody{stream: st, writer: w, failed: make(chan struct{}), spool: st.newSpool()}
	b.changed.L, b.pace.window = &b.mu, st.conn.server().limits().StallTimeout
	// A gRPC client may rightly say nothing for as long as it likes.
	b.responding.Store(st.isGRPC())
	if st.request.ContentLength == 0 {
		b.ended = io.EOF
	}
	return b
}

func (b *streamBody) startSpooling() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spooling = true
	b.keep(b.tail)
	if b.tail = nil; !b.reading && b.ended == nil {
		b.reading = true
		go b.spoolWhileHeld()
	}
}

func (b *streamBody) stopSpooling() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spooling = false
}

func (b *streamBody) spoolWhileHeld() {
	piece := make([]byte, streamPiece)
	for more := true; more; {
		n, err := b.receive(piece)
		b.mu.Lock()
		if b.spooling {
			b.keep(piece[:n])
		} else {
			b.tail = piece[:n]
		}
		b.end(err)
		more = b.spooling && b.ended == nil
		b.reading = more
		b.changed.Broadcast()
		b.mu.Unlock()
	}
}

func (b *streamBody) keep(p []byte) {
	if len(p) == 0 || b.fault != nil {
		return
	}
	if refusal := b.stream.keep(b.spool, p, b.spool.Len()+int64(len(p))); refusal != nil {
		b.fail(refusal)
	}
}

func (b *streamBody) end(err error) {
	if err != nil && err != io.EOF {
		b.fail(clientLeft)
	} else if b.ended == nil {
		b.ended = err
	}
}

func (b *streamBody) fail(refusal *answer) {
	if b.fault == nil {
		b.fault, b.ended = refusal, refusal
		close(b.failed)
	}
}

// receive reads from the client, and ends the body if it falls behind.
func (b *streamBody) receive(p []byte) (int, error) {
	begun := time.Now()
	stalled := time.AfterFunc(b.pace.left(), func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !b.responding.Load() && !b.discarded {
			b.fail(requestStalled)
			_ = http.NewResponseController(b.writer).SetReadDeadline(begun) // It is supported.
		}
	})
	defer stalled.Stop()
	n, err := b.stream.request.Body.Read(p)
	b.pace.note(n, time.Since(begun))
	return n, err
}

func (b *streamBody) failure() *answer {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fault
}

// whole reports whether the body can be sent, and sent again, without the client.
func (b *streamBody) whole() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ended == io.EOF
}

func (b *streamBody) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.discarded = true
	b.fail(clientLeft)
	b.spool.Close()
	b.changed.Broadcast()
}

// reader returns the body from its start, for one attempt. It fills in the
// trailers at the end: the request's own are written to by whoever reads its body.
func (b *streamBody) reader(trailer http.Header) *streamBodyReader {
	r := &streamBodyReader{body: b, trailer: trailer}
	r.backend.start()
	return r
}

type streamBodyReader struct {
	body    *streamBody
	trailer http.Header
	offset  int64
	// backend runs except while the backend is waiting for us.
	backend waitClock
	// streaming is set once the reader has gone past what was kept.
	streaming, closed bool
	// answered is set once there will be no other attempt.
	answered bool
}

func (r *streamBodyReader) Read(p []byte) (n int, err error) {
	r.backend.stop()
	defer r.backend.start()
	b := r.body
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.reading && b.fault == nil && !r.closed && r.offset >= b.spool.Len() {
		b.changed.Wait()
	}
	r.dropSpoolIfDone()
	switch past := r.offset - b.spool.Len(); {
	case b.fault != nil:
		return 0, b.fault
	case r.closed:
		return 0, http.ErrBodyReadAfterClose
	case past < 0:
		n, err = b.spool.ReadAt(p[:min(int64(len(p)), -past)], r.offset)
	case past < int64(len(b.tail)):
		n = copy(p, b.tail[past:])
	case b.ended != nil:
		err = b.ended
	default:
		r.streaming = true
		b.mu.Unlock()
		n, err = b.receive(p)
		if b.mu.Lock(); !r.closed {
			b.end(err)
		}
	}
	if r.offset += int64(n); err == io.EOF && !r.closed {
		maps.Copy(r.trailer, b.stream.request.Trailer)
	}
	return n, err
}

// answer says that the response has begun.
func (r *streamBodyReader) answer() {
	r.body.responding.Store(true)
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	r.answered = true
	r.dropSpoolIfDone()
}

// dropSpoolIfDone gives the budgets back early: a stream can last for days.
func (r *streamBodyReader) dropSpoolIfDone() {
	if spool := r.body.spool; r.answered && spool.Len() > 0 && r.offset >= spool.Len() {
		r.offset -= spool.Len()
		spool.Close()
	}
}

// takeBack ends the attempt's reading, and reports whether all that it read is
// still kept.
func (r *streamBodyReader) takeBack() (kept bool) {
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	r.closed = true
	return !r.streaming
}

// Close ends a Read that is waiting, as net/http needs of it when a response
// is over before its request.
func (r *streamBodyReader) Close() error {
	b := r.body
	b.mu.Lock()
	r.closed = true
	b.changed.Broadcast()
	streaming := r.streaming
	b.mu.Unlock()
	if streaming {
		return b.stream.request.Body.Close()
	}
	return nil
}
