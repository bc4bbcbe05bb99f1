package scaler

// Readiness says where a backend outside a cluster listens, and how to tell
// that it is ready.
type Readiness struct {
	// Endpoints holds a host:port for each place where it listens.
	Endpoints []string
	// Path, if set, must answer a GET with 2xx or 3xx. Otherwise it is enough
	// that a connection is accepted.
	Path string
	// TLS and HTTP2 say how that GET is sent.
	TLS, HTTP2 bool
}
