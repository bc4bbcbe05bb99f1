package activator

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/http-activator/activator/routes"
)

// stream is one HTTP/2 request. It is admitted, held and retried as an exchange
// is, but waits in its handler: net/http has a goroutine for it anyway.
type stream struct {
	visit
	conn     *conn
	request  *http.Request
	body     *streamBody
	released chan struct{}
}

func serveStream(c *conn, w http.ResponseWriter, r *http.Request) {
	st := &stream{conn: c, request: r, released: make(chan struct{}, 1)}
	st.client, st.arrived = st, time.Now()
	writer := &streamWriter{ResponseWriter: w}
	defer func() { c.server().record(&st.visit, writer.status, c.RemoteAddr().IP) }()
	if r.Method == http.MethodConnect {
		st.refusal = badRequest
	} else {
		target, routed := c.listener.route(st)
		st.begin(c.server(), target, routed)
	}
	if st.refusal == nil {
		st.proxy(writer)
	}
	if st.refusal != nil {
		st.shown().writeTo(writer)
	}
}

func (st *stream) Method() []byte { return []byte(st.request.Method) }
func (st *stream) Host() []byte   { return []byte(st.request.Host) }
func (st *stream) Query() []byte  { return []byte(st.request.URL.RawQuery) }

func (st *stream) Path() []byte {
	path, _, _ := strings.Cut(st.request.RequestURI, "?")
	if !strings.HasPrefix(path, "/") {
		path = "/"
	}
	return []byte(path)
}

func (st *stream) Header(name string) []byte {
	if values := st.request.Header.Values(name); len(values) > 0 {
		return []byte(values[0])
	}
	return nil
}

func (st *stream) size() (head int, body int64) {
	head = len(st.request.RequestURI)
	for name, values := range st.request.Header {
		for _, value := range values {
			head += len(name) + len(value)
		}
	}
	return head, st.request.ContentLength
}

// detach has nothing to do: net/http gives each stream a head of its own.
func (*stream) detach() {}

func (st *stream) release() { st.released <- struct{}{} }

func (st *stream) isGRPC() bool {
	rest, ok := strings.CutPrefix(st.request.Header.Get("Content-Type"), "application/grpc")
	return ok && !strings.HasPrefix(rest, "-web")
}

func (st *stream) keepsHTTP2() bool {
	protocol := st.policy().Protocol
	return protocol == routes.ProtocolHTTP2 || protocol != routes.ProtocolHTTP1 && (st.http2 || st.isGRPC())
}

// RoundTrip holds, sends and retries, until a response begins or is refused.
func (st *stream) RoundTrip(out *http.Request) (*http.Response, error) {
	for st.refusal == nil {
		if st.service.enter(&st.visit) {
			st.hold()
		}
		if st.refusal != nil {
			break
		}
		if response := st.forward(out); response != nil {
			return response, nil
		}
	}
	return nil, st.refusal
}

func (st *stream) hold() {
	st.body.startSpooling()
	defer st.body.stopSpooling()
	select {
	case <-st.released:
		return
	case <-st.body.failed:
		st.service.withdraw(&st.visit, st.body.failure())
	case <-st.request.Context().Done():
		st.service.withdraw(&st.visit, clientLeft)
	}
	<-st.released
}

// forward makes one attempt. Without a response it leaves a refusal, or else
// the request may enter again.
func (st *stream) forward(out *http.Request) *http.Response {
	if st.refusal = st.clientFault(); st.refusal != nil {
		return nil
	}
	backend, err := st.pool.Reserve(st.keepsHTTP2(), st.conn.server().limits().MaxHeader)
	if err != nil {
		st.refusal = st.dialFailed(err)
		return nil
	}
	st.service.connected(&st.visit)
	bodyAtHand := st.body.whole()
	response, got, err := st.send(backend, out)
	if err == nil {
		return response
	}
	if st.refusal = st.clientFault(); st.refusal != nil || errors.As(err, &st.refusal) {
		return nil
	}
	if got == notSent {
		st.service.unreachable(&st.visit, false)
	}
	if !st.mayRetry(got, bodyAtHand) {
		st.logBackendFault(err)
		st.refusal = backendBroke
	}
	return nil
}

func (st *stream) clientFault() *answer {
	if refusal := st.body.failure(); refusal != nil {
		return refusal
	}
	if st.request.Context().Err() != nil {
		return clientLeft
	}
	return nil
}

func (st *stream) send(backend *http.ClientConn, out *http.Request) (*http.Response, outcome, error) {
	// The response's body lives on this context, which ends with the handler's.
	ctx, cancel := context.WithCancelCause(out.Context())
	var began, answering atomic.Bool
	sent := make(chan struct{}, 1)
	out = out.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField:     func(string, []string) { began.Store(true) },
		GotFirstResponseByte: func() { answering.Store(true) },
		WroteRequest: func(httptrace.WroteRequestInfo) {
			select {
			case sent <- struct{}{}:
			default:
			}
		},
	}))
	if out.Body != nil {
		out.Body = st.body.reader()
	}
	stopWatch := st.watchAttempt(sent, cancel)
	response, err := backend.RoundTrip(out)
	stopWatch()
	switch {
	case err == nil:
		st.body.responding.Store(true)
		return response, responseBegun, nil
	case errors.Is(context.Cause(ctx), responseTimedOut):
		return nil, possiblySent, responseTimedOut
	case answering.Load():
		return nil, responseBegun, err
	case began.Load():
		return nil, possiblySent, err
	}
	return nil, notSent, err
}

// watchAttempt frees the replay slot and enforces the response timeout. Until
// the returned function does, it owns the visit.
func (st *stream) watchAttempt(sent <-chan struct{}, cancel context.CancelCauseFunc) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer st.service.freeSlot(&st.visit)
		var overdue <-chan time.Time
		for slotEnds := time.After(slotTime); ; {
			select {
			case <-slotEnds:
				st.service.freeSlot(&st.visit)
			case <-sent:
				overdue = time.After(st.policy().ResponseTimeout)
			case <-overdue:
				cancel(responseTimedOut)
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
