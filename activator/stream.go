package activator

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/http-activator/activator/routes"
)

// fieldOverhead is what HTTP/2 counts for a field beside its name and value.
const fieldOverhead = 32

// stream is one HTTP/2 request. It is admitted, held and retried as an exchange
// is, but waits in its handler: net/http has a goroutine for it anyway.
type stream struct {
	visit
	conn     *conn
	request  *http.Request
	body     *streamBody
	released chan struct{}
	// head is measured once, before the body's reader writes to the trailers.
	head int
}

func serveStream(c *conn, w http.ResponseWriter, r *http.Request) {
	st := &stream{conn: c, request: r, head: headSize(r), released: make(chan struct{}, 1)}
	st.client, st.arrived = st, time.Now()
	writer := &streamWriter{ResponseWriter: w}
	if !st.isGRPC() { // Its clients use flow control to pause a stream.
		writer.patience = c.server().limits().StallTimeout
	}
	defer func() { c.server().record(&st.visit, writer.status, c.RemoteAddr().IP) }()
	switch {
	case st.head > c.server().limits().MaxHeader:
		st.refusal = headerTooLarge
	case !isWellFormed(r):
		st.refusal = badRequest
	default:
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

// isWellFormed checks what net/http's server lets through. Its client would
// refuse some of that, and write the rest into an HTTP/1 request line.
func isWellFormed(r *http.Request) bool {
	for name := range r.Trailer {
		if !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	for _, text := range r.Header["Content-Length"] {
		if length, err := strconv.ParseUint(text, 10, 63); err != nil || int64(length) != r.ContentLength {
			return false
		}
	}
	hasTarget := strings.HasPrefix(r.RequestURI, "/") || r.RequestURI == "*" && r.Method == http.MethodOptions
	return hasTarget && !strings.Contains(r.RequestURI, " ") &&
		httpguts.ValidHeaderFieldName(r.Method) && httpguts.ValidHostHeader(r.Host)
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

func (st *stream) size() (head int, body int64) { return st.head, st.request.ContentLength }

func headSize(r *http.Request) (head int) {
	head = len(r.Method) + len(r.Host) + len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			head += len(name) + len(value) + fieldOverhead
		}
	}
	for name := range r.Trailer {
		head += len(name) + fieldOverhead
	}
	return head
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
