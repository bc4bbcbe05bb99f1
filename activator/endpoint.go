package activator

import (
	"crypto/x509"
	"time"

	"github.com/http-activator/activator/activator/internal/upstream"
	"github.com/http-activator/activator/routes"
)

// How long an endpoint that refused a connection is left alone. The rest
// doubles, and stays short while requests have nowhere else to go.
const (
	firstRest          = 5 * time.Millisecond
	longestStarvedRest = 100 * time.Millisecond
	longestRest        = 5 * time.Second
)

// endpoint is one address of a lane. The service's lock guards it.
type endpoint struct {
	address string
	// Routes to one port can differ in how they verify it.
	pools   []verifiedPool
	replays int
	// refusals counts the failed dials since the last good one.
	refusals int
	resting  *time.Timer
	onTrial  bool
}

type verifiedPool struct {
	verify routes.BackendTLS
	pool   *upstream.Pool
}

func (e *endpoint) available() bool { return e.resting == nil && !e.onTrial }

func (e *endpoint) pool(verify routes.BackendTLS, roots *x509.CertPool) *upstream.Pool {
	for i := range e.pools {
		if e.pools[i].verify == verify {
			return e.pools[i].pool
		}
	}
	pool := upstream.NewPool(e.address, upstream.TLSConfig(verify, roots))
	e.pools = append(e.pools, verifiedPool{verify, pool})
	return pool
}

func (e *endpoint) close() {
	for _, verified := range e.pools {
		verified.pool.Close()
	}
}
