package activator

import (
	"crypto/tls"
	"crypto/x509"
	"html/template"
	"os"
	"time"

	"github.com/rs/zerolog"
)

// Options are a Server's settings. Start from DefaultSettings.
type Options struct {
	Settings
	// TLS, if set, lets clients of the main listener speak TLS.
	TLS *tls.Config
	// BackendRoots verifies TLS backends whose route names no CA; nil means
	// the system's roots.
	BackendRoots *x509.CertPool
	Log          zerolog.Logger
}

// Settings are the options that can change while a Server runs.
type Settings struct {
	ForwardedHeaders ForwardedHeaders
	Limits           Limits
	// AccessLog logs one line for each request.
	AccessLog bool
	// WaitingPage, if set, replaces the built-in waiting page.
	WaitingPage *template.Template
}

// Limits are shared by all services.
type Limits struct {
	// MaxHeld is lowered to what the descriptor limit allows.
	MaxHeld int
	// Memory and Disk bound the bytes of held requests.
	Memory, Disk int64
	SpoolDir     string
	// MaxHeader bounds the head of a request, and of a response.
	MaxHeader int
	// HeaderTimeout bounds the time from a request's first byte to the end of
	// its head.
	HeaderTimeout time.Duration
	// StallTimeout bounds the silence of a client in mid-upload, and the time
	// for which a client may read none of a response.
	StallTimeout time.Duration
	// KeepAliveTimeout closes a client connection that has no request.
	KeepAliveTimeout time.Duration
}

// ForwardedHeaders says what becomes of the X-Forwarded-* and Forwarded fields.
type ForwardedHeaders string

const (
	// ForwardedKeep passes the router's fields on, and adds those that are absent.
	ForwardedKeep ForwardedHeaders = "keep"
	// ForwardedAppend also adds the peer's address to X-Forwarded-For.
	ForwardedAppend ForwardedHeaders = "append"
	// ForwardedReplace trusts none of the fields, as befits the edge.
	ForwardedReplace ForwardedHeaders = "replace"
)

// DefaultSettings returns the settings of an activator that sets nothing.
func DefaultSettings() Settings {
	return Settings{
		ForwardedHeaders: ForwardedKeep,
		Limits: Limits{
			MaxHeld:          50000,
			Memory:           256 << 20,
			Disk:             4 << 30,
			SpoolDir:         os.TempDir(),
			MaxHeader:        64 << 10,
			HeaderTimeout:    10 * time.Second,
			StallTimeout:     time.Minute,
			KeepAliveTimeout: 10 * time.Minute,
		},
	}
}
