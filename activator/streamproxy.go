package activator

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/http-activator/activator/activator/internal/wire"
)

// proxy leaves trailers, interim responses and hop-by-hop fields to httputil,
// with the stream as its transport. It leaves a refusal if it has not answered.
func (st *stream) proxy(w *streamWriter) {
	st.body = newStreamBody(st, w)
	defer st.body.discard()
	defer st.service.leave(&st.visit)
	proxy := httputil.ReverseProxy{
		Rewrite:   st.rewrite,
		Transport: st,
		ErrorLog:  st.conn.server().http2.server.ErrorLog,
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusSwitchingProtocols {
				return badResponse // httputil would refuse it too, but leave it open.
			}
			if st.wasHeld {
				response.Header.Add("Server-Timing", st.serverTiming())
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) {
			if st.refusal == nil {
				st.refusal = badResponse
			}
		},
	}
	proxy.ServeHTTP(w, st.request)
}

// rewrite puts back what httputil takes out: the query as it was sent, and the
// forwarding fields.
func (st *stream) rewrite(r *httputil.ProxyRequest) {
	in, out := r.In, r.Out
	target := url.URL{Scheme: "http", Host: in.Host, RawQuery: in.URL.RawQuery, ForceQuery: in.URL.ForceQuery}
	if path, _, _ := strings.Cut(in.RequestURI, "?"); strings.HasPrefix(path, "//") {
		target.Path, target.RawPath = in.URL.Path, path // Opaque would read it as a host.
	} else {
		target.Opaque = path
	}
	if target.Host == "" {
		target.Host = "localhost" // net/http sends no request without one.
	}
	out.URL, out.RequestURI = &target, ""
	if len(out.Trailer) > 0 {
		out.TransferEncoding = []string{"chunked"} // HTTP/1 has trailers in no other framing.
	}

	forwarding := st.conn.forwarding()
	for name, values := range in.Header {
		if wire.IsForwardingField([]byte(name)) {
			if out.Header[name] = values; forwarding.Replace {
				delete(out.Header, name)
			}
		}
	}
	if earlier := out.Header["X-Forwarded-For"]; forwarding.Append && earlier != nil {
		out.Header.Set("X-Forwarded-For", strings.Join(earlier, ", ")+", "+forwarding.Peer)
	}
	for name, value := range map[string]string{
		"X-Forwarded-For": forwarding.Peer, "X-Forwarded-Host": in.Host, "X-Forwarded-Proto": forwarding.Scheme,
	} {
		if out.Header[name] == nil {
			out.Header.Set(name, value)
		}
	}
}

// streamWriter passes each piece on at once, and keeps net/http from adding fields.
type streamWriter struct {
	http.ResponseWriter
	status int
	// patience, if set, bounds the wait for a client that takes nothing.
	patience time.Duration
}

func (w *streamWriter) WriteHeader(status int) {
	header := w.Header()
	if status >= http.StatusOK {
		w.status = status
		for _, name := range []string{"Date", "Content-Type", "Content-Length"} {
			if _, present := header[name]; !present {
				header[name] = nil
			}
		}
	}
	w.ResponseWriter.WriteHeader(status)
	// httputil flushes the head of a body of unknown length. A head with no body
	// must wait to carry the end of the stream, as gRPC's errors need.
	if length := header.Get("Content-Length"); length != "" && length != "0" {
		w.Flush()
	}
}

func (w *streamWriter) Write(p []byte) (int, error) {
	if w.patience > 0 {
		deadlines := http.NewResponseController(w.ResponseWriter) // HTTP/2 supports them.
		_ = deadlines.SetWriteDeadline(time.Now().Add(w.patience))
		defer func() { _ = deadlines.SetWriteDeadline(time.Time{}) }()
	}
	defer w.Flush()
	return w.ResponseWriter.Write(p)
}

func (w *streamWriter) Flush() { w.ResponseWriter.(http.Flusher).Flush() }

func (w *streamWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (a *answer) writeTo(w http.ResponseWriter) {
	for name, value := range a.fields() {
		w.Header().Set(name, value)
	}
	body := a.body()
	if body != nil {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	w.WriteHeader(a.status)
	_, _ = w.Write(body) // If the client has left, there is nobody to tell.
}
