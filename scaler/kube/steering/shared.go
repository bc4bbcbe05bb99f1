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
	names := s.namesFor(host)
	s.mu.Lock()
	defer s.mu.Unlock()
	var found claim
	for _, name := range names {
		for _, c := range s.ledger.sharers[alias{port, name}] {
			if found.service != "" && found.service != c.service {
				return routes.Target{}, false
			}
			found = c
		}
	}
	return found.target(), found.service != ""
}

// namesFor returns the names of the Services that a host may mean.
func (s *Steerer) namesFor(host string) []string {
	host = strings.TrimSuffix(host, ".")
	names := []string{host}
	if labels := strings.SplitN(host, ".", 4); len(labels) > 2 && labels[2] == "svc" {
		names = append(names, labels[0]+"."+labels[1])
	}
	for _, service := range slices.Concat(s.services.ServicesAt(strings.Trim(host, "[]")), s.routes.PodPortServices(host)) {
		_, long := dnsNames(service)
		names = append(names, long)
	}
	return names
}

func dnsNames(service string) (short, long string) {
	namespace, name, _ := strings.Cut(service, "/")
	return name, name + "." + namespace
}

// alias is a name that a Service goes by on a shared port.
type alias struct {
	port uint16
	name string
}

// aliases includes the empty name: TLS without a server name, which is how
// OpenShift's router re-encrypts, may mean any Service.
func (c claim) aliases(port uint16) []alias {
	if !c.shared {
		return nil
	}
	short, long := dnsNames(c.service)
	return []alias{{port, ""}, {port, short}, {port, long}}
}
