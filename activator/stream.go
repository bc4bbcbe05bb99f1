package activator

import (
	"net/http"
	"strings"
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
	switch head, _ := st.size(); {
	case head > c.server().limits().MaxHeader:
		st.refusal = headerTooLarge
	case r.Method == http.MethodConnect:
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
