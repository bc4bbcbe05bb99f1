package cluster

import (
	"cmp"
	"slices"
	"strings"
)

const gatewayGroup = "gateway.networking.k8s.io"

// gateway is the part of a Gateway that settles the host names of HTTPRoutes.
type gateway struct {
	Spec struct {
		Listeners []gatewayListener `json:"listeners"`
	} `json:"spec"`
}

type gatewayListener struct {
	Name          string `json:"name"`
	Hostname      string `json:"hostname"`
	Port          int    `json:"port"`
	Protocol      string `json:"protocol"`
	AllowedRoutes struct {
		Namespaces struct {
			From string `json:"from"`
		} `json:"namespaces"`
	} `json:"allowedRoutes"`
}

// parent is an HTTPRoute's wish to attach to listeners of the Gateway
// "namespace/name".
type parent struct {
	gateway, section string
	port             int
	// foreign is set if the route is of another namespace than the Gateway.
	foreign bool
	// hostnames are the route's own, or "*".
	hostnames []string
}

// hosts returns the names that a route and its listeners have in common. Of a
// Gateway that we cannot see, nothing is known to narrow them.
func (g *gateway) hosts(of parent) (hosts []string) {
	if g == nil {
		return of.hostnames
	}
	for _, listener := range g.Spec.Listeners {
		if !listener.takes(of) {
			continue
		}
		offered := cmp.Or(listener.Hostname, "*")
		for _, wanted := range of.hostnames {
			if covers(offered, wanted) {
				hosts = append(hosts, wanted)
			} else if covers(wanted, offered) {
				hosts = append(hosts, offered)
			}
		}
	}
	return hosts
}

// takes leaves a selector of namespaces to the Gateway's own verdict.
func (l gatewayListener) takes(of parent) bool {
	return cmp.Or(of.section, l.Name) == l.Name && cmp.Or(of.port, l.Port) == l.Port &&
		!slices.Contains([]string{"TCP", "TLS", "UDP"}, l.Protocol) &&
		(!of.foreign || l.AllowedRoutes.Namespaces.From != "Same")
}

// covers reports whether all that host matches is matched by pattern too.
func covers(pattern, host string) bool {
	suffix, isWildcard := strings.CutPrefix(pattern, "*")
	return pattern == host || isWildcard && strings.HasSuffix(host, suffix)
}

// referenceGrant lets other namespaces refer to objects in its own.
type referenceGrant struct {
	Spec struct {
		From []reference `json:"from"`
		To   []reference `json:"to"`
	} `json:"spec"`
}

func (g *referenceGrant) allows(routeNamespace, service string) bool {
	return slices.ContainsFunc(g.Spec.From, func(from reference) bool {
		return from.Group == gatewayGroup && from.Kind == KindHTTPRoute && from.Namespace == routeNamespace
	}) && slices.ContainsFunc(g.Spec.To, func(to reference) bool {
		return to.Group == "" && to.Kind == "Service" && cmp.Or(to.Name, service) == service
	})
}
