// Package activator is the request path: it matches a request to a service,
// holds it while the service wakes, and replays it.
package activator

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/http-activator/activator/activator/internal/park"
	"github.com/http-activator/activator/buffer"
	"github.com/http-activator/activator/routes"
)

// leastHeadBudget keeps a small memory limit from refusing requests with no body.
const leastHeadBudget = 16 << 20

// Server is an activator. All its methods are safe for concurrent use.
type Server struct {
	router       *routes.Router
	listenerTLS  *tls.Config
	backendRoots *x509.CertPool
	log          zerolog.Logger
	// rareLog is for faults that every request may repeat.
	rareLog  zerolog.Logger
	settings atomic.Pointer[Settings]
	warner   atomic.Pointer[warner]
	metrics  *metrics
	lot      park.Lot
	http2    *http2Server

	count, heads, memory, disk, files buffer.Budget

	servicesMu sync.RWMutex
	services   map[string]*service
	// closing counts the removed services whose backends are being closed.
	closing sync.WaitGroup

	shedding  rate.Sometimes
	draining  atomic.Bool
	mu        sync.Mutex
	main      *listener
	listeners map[*listener]struct{}
	conns     map[*conn]struct{}
	// serving counts listeners and HTTP/1 connections.
	serving sync.WaitGroup
}

// New returns a server with no listener and no service. It must be shut down.
func New(router *routes.Router, options Options) (*Server, error) {
	s := &Server{
		router:       router,
		backendRoots: options.BackendRoots,
		log:          options.Log,
		rareLog:      options.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: rareLogPeriod}),
		shedding:     rate.Sometimes{Interval: lingerTime},
		services:     map[string]*service{},
		listeners:    map[*listener]struct{}{},
		conns:        map[*conn]struct{}{},
	}
	if err := s.Configure(options.Settings); err != nil {
		return nil, err
	}
	if options.TLS != nil {
		s.listenerTLS = options.TLS.Clone()
		s.listenerTLS.NextProtos = []string{"h2", "http/1.1"}
	}
	s.metrics, s.lot, s.http2 = newMetrics(s), park.NewLot(), newHTTP2Server(s)
	router.PreferServed(func(name string) bool { return s.service(name) != nil })
	return s, nil
}

// Configure replaces the settings. Requests that are held stay held.
func (s *Server) Configure(settings Settings) error {
	limits := &settings.Limits
	if min(limits.MaxHeld, limits.MaxHeader) <= 0 || min(limits.HeaderTimeout, limits.StallTimeout, limits.KeepAliveTimeout) <= 0 {
		return fmt.Errorf("limits on count, header size and time must be above zero: %+v", *limits)
	}
	if most := mostHeld(); limits.MaxHeld > most {
		s.log.Warn().Int("configured", limits.MaxHeld).Int("maxHeld", most).
			Msg("limits.maxHeld lowered to what the descriptor limit allows; raise ulimit -n to hold more")
	}
	if err := buffer.CheckDir(limits.SpoolDir); err != nil && limits.Disk > 0 {
		s.log.Warn().Err(err).Str("spoolDir", limits.SpoolDir).
			Msg("cannot write to limits.spoolDir; bodies that do not fit in memory will get 503")
	}
	s.heads.SetLimit(max(limits.Memory/2, leastHeadBudget))
	s.memory.SetLimit(limits.Memory)
	s.disk.SetLimit(limits.Disk)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings.Store(&settings)
	s.limitHeld()
	return nil
}

// limitHeld shares the descriptors between held requests, their spool files and
// steered listeners. The caller holds the lock.
func (s *Server) limitHeld() {
	steered := max(0, len(s.listeners)-1)
	held := min(s.limits().MaxHeld, max(1, mostHeld()-steered))
	s.count.SetLimit(int64(held))
	// An eighth stays free whatever is held, or nothing could be woken or replayed.
	s.files.SetLimit(int64(descriptorLimit()/8*7 - steered - held))
}

func (s *Server) limits() *Limits { return &s.settings.Load().Limits }

// mostHeld leaves a quarter of the descriptors for backends, spool files,
// and the clients that are being told that we are full.
func mostHeld() int { return descriptorLimit() / 4 * 3 }

func descriptorLimit() int {
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		descriptors.Cur = 1024
	}
	return int(min(descriptors.Cur, 1<<30))
}
