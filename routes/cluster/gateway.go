package cluster

import (
	"cmp"
	"slices"
)

const gatewayGroup = "gateway.networking.k8s.io"

// gateway is the part of a Gateway that lends host names to HTTPRoutes.
type gateway struct {
	Spec struct {
		Listeners []struct {
			Name     string `json:"name"`
			Hostname string `json:"hostname"`
			Port     int    `json:"port"`
		} `json:"listeners"`
	} `json:"spec"`
}

// parent picks listeners of the Gateway "namespace/name".
type parent struct {
	gateway, section string
	port             int
}

// hosts returns the names of the listeners that a parent picks. Of a Gateway
// that we cannot see, nothing is known to narrow them.
func (g *gateway) hosts(of parent) (hosts []string) {
	if g == nil {
		return []string{"*"}
	}
	for _, listener := range g.Spec.Listeners {
		if cmp.Or(of.section, listener.Name) == listener.Name && cmp.Or(of.port, listener.Port) == listener.Port {
			hosts = append(hosts, cmp.Or(listener.Hostname, "*"))
		}
	}
	return hosts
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
