package cluster

import (
	"slices"
	"strings"

	"github.com/http-activator/activator/routes"
)

// catalog completes HTTPRoutes with the Gateways and grants that they depend on.
type catalog struct {
	gateways map[string]*gateway
	// grants is by namespace and name.
	grants map[string]map[string]*referenceGrant
	// dependents holds routes by what they depend on, then by their names. The
	// key of a Gateway is "namespace/name", and that of grants their namespace.
	dependents map[string]map[string]*Route
}

func newCatalog() *catalog {
	return &catalog{
		gateways:   map[string]*gateway{},
		grants:     map[string]map[string]*referenceGrant{},
		dependents: map[string]map[string]*Route{},
	}
}

// add takes a new entry, and returns the routes that it may have changed.
func (c *catalog) add(e *entry) []*Route {
	switch {
	case e.gateway != nil:
		c.gateways[e.namespace+"/"+e.name] = e.gateway
		return c.resolveDependents(e.namespace + "/" + e.name)
	case e.grant != nil:
		putNested(c.grants, e.namespace, e.name, e.grant)
		return c.resolveDependents(e.namespace)
	}
	for _, key := range e.route.dependencies() {
		putNested(c.dependents, key, e.route.String(), e.route)
	}
	return []*Route{c.resolve(e.route)}
}

// remove is the reverse of add. A removed route comes back with no rules.
func (c *catalog) remove(e *entry) []*Route {
	switch {
	case e.gateway != nil:
		delete(c.gateways, e.namespace+"/"+e.name)
		return c.resolveDependents(e.namespace + "/" + e.name)
	case e.grant != nil:
		deleteNested(c.grants, e.namespace, e.name)
		return c.resolveDependents(e.namespace)
	}
	for _, key := range e.route.dependencies() {
		deleteNested(c.dependents, key, e.route.String())
	}
	return []*Route{{Kind: e.route.Kind, Namespace: e.namespace, Name: e.name}}
}

func (r *Route) dependencies() (keys []string) {
	for _, parent := range r.parents {
		keys = append(keys, parent.gateway)
	}
	for _, target := range r.targets() {
		if namespace, _, _ := strings.Cut(target.Service, "/"); namespace != r.Namespace {
			keys = append(keys, namespace)
		}
	}
	return keys
}

func (c *catalog) resolveDependents(key string) (resolved []*Route) {
	for _, route := range c.dependents[key] {
		resolved = append(resolved, c.resolve(route))
	}
	return resolved
}

// resolve leaves its argument as it was read.
func (c *catalog) resolve(route *Route) *Route {
	if len(route.dependencies()) == 0 {
		return route
	}
	resolved := *route
	resolved.Rules = slices.Clone(route.Rules)
	for i := range resolved.Rules {
		backends := slices.Clone(resolved.Rules[i].Backends)
		for j, backend := range backends {
			if service := backend.Target.Service; service != "" && !c.granted(route.Namespace, service) {
				resolved.Ungranted = append(resolved.Ungranted, service)
				backends[j].Target = routes.Target{}
			}
		}
		resolved.Rules[i].Backends = backends
	}
	if len(route.parents) > 0 {
		var hosts []string
		for _, parent := range route.parents {
			hosts = append(hosts, c.gateways[parent.gateway].hosts(parent)...)
		}
		resolved.Rules = forHosts(hosts, resolved.Rules)
	}
	return &resolved
}

func (c *catalog) granted(routeNamespace, service string) bool {
	namespace, name, _ := strings.Cut(service, "/")
	for _, grant := range c.grants[namespace] {
		if grant.allows(routeNamespace, name) {
			return true
		}
	}
	return namespace == routeNamespace
}

func putNested[V any](nested map[string]map[string]V, outer, inner string, value V) {
	if nested[outer] == nil {
		nested[outer] = map[string]V{}
	}
	nested[outer][inner] = value
}

func deleteNested[V any](nested map[string]map[string]V, outer, inner string) {
	delete(nested[outer], inner)
	if len(nested[outer]) == 0 {
		delete(nested, outer)
	}
}
