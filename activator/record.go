package activator

import (
	"net"
	"strings"
	"time"

	"github.com/http-activator/activator/routes"
)

const (
	rareLogPeriod = 10 * time.Second
	// longestDescription bounds what a client can put in a log line or an Event.
	longestDescription = 200
)

// describe names a request with no query, cookie or credential, in printable ASCII.
func describe(request routes.Request) string {
	if len(request.Method()) == 0 {
		return "a TLS or HTTP/2 connection"
	}
	host, path := string(request.Host()), string(request.Path())
	host = host[strings.LastIndexByte(host, '@')+1:]
	// Servlet containers put session IDs after a semicolon.
	if end := strings.IndexAny(path, ";#"); end >= 0 {
		path = path[:end]
	}
	text := string(request.Method()) + " " + host + path
	return strings.Map(func(c rune) rune {
		if c < ' ' || c > '~' {
			return '?'
		}
		return c
	}, text[:min(len(text), longestDescription)])
}

// record counts a finished visit, and logs it if there is an access log.
func (s *Server) record(v *visit, status int, peer net.IP) {
	s.metrics.count(v, status)
	if !s.settings.Load().AccessLog {
		return
	}
	line := s.log.Info().IPAddr("client", peer).Int("status", status).Str("outcome", v.outcomeLabel()).
		Dur("heldMs", v.held()).Dur("totalMs", time.Since(v.arrived))
	if v.service != nil {
		line = line.Str("service", v.service.name)
	}
	if v.opaque || len(v.client.Method()) > 0 {
		line = line.Str("request", describe(v.client))
	}
	line.Msg("request")
}

func (v *visit) outcomeLabel() string {
	switch {
	case v.refusal != nil:
		return string(v.refusal.reason)
	case v.wasHeld:
		return "replayed"
	}
	return "forwarded"
}
