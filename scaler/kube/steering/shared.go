package steering

import (
	"slices"
	"strings"

	"github.com/http-activator/activator/routes"
)

// pickShared finds the Service where no route matches on a shared port: the
// caller used the Service's own address, or the router rewrote the path. The
// answer has to be the only one possible, since a guess would hand one
// application another's request.
func (s *Steerer) pickShared(port uint16, host string) (routes.Target, bool) {
	s.mu.Lock()
	claims := slices.Clone(s.ledger.claims[port])
	s.mu.Unlock()

	var found claim
	for _, c := range claims {
		if !c.shared || c == found || !s.goesBy(c.service, host) {
			continue
		}
		if found.service != "" && found.service != c.service {
			return routes.Target{}, false
		}
		found = c
	}
	return found.target(), found.service != ""
}

// goesBy reports whether a Service may be meant by a host. TLS without a server
// name, which is how OpenShift's router re-encrypts, may mean any.
func (s *Steerer) goesBy(service, host string) bool {
	namespace, name, _ := strings.Cut(service, "/")
	host = strings.TrimSuffix(host, ".")
	long := name + "." + namespace
	if host == "" || host == name || host == long || strings.HasPrefix(host+".", long+".svc.") {
		return true
	}
	info, _ := s.services.Service(service)
	return slices.Contains(info.ClusterIPs, strings.Trim(host, "[]")) || s.routes.HasPodPortRoute(service, host)
}
