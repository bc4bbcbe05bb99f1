package kube

import (
	"net/netip"
	"slices"

	"github.com/http-activator/activator/scaler"
)

// resolvedPorts adds the pods' numbers, which a Route may name even while no
// pod runs.
func (f *facts) resolvedPorts() []ServicePort {
	ports := slices.Clone(f.ports)
	for i := range ports {
		ports[i].PodPort = f.podPort(ports[i])
	}
	return ports
}

func (f *facts) podPort(port ServicePort) int32 {
	for _, s := range f.slices {
		if number := s.port(port.Name); number != 0 {
			return number
		}
	}
	for _, w := range f.behind {
		for _, named := range w.ports {
			if named.name == port.TargetPort.StrVal {
				return named.number
			}
		}
	}
	return port.TargetPort.IntVal
}

// endpoints returns each port with the ready endpoints that trust accepts.
func (f *facts) endpoints(trust func(endpoint) bool, own func(netip.AddrPort) bool) []scaler.Port {
	var ports []scaler.Port
	for _, port := range f.resolvedPorts() {
		ports = append(ports, scaler.Port{
			Name: port.Name, Number: int(port.Port), PodNumber: int(port.PodPort),
			HTTP2:     slices.Contains([]string{"kubernetes.io/h2c", "h2c", "http2", "grpc"}, port.AppProtocol),
			Endpoints: f.addresses(port.Name, trust, own),
		})
	}
	return ports
}

// addresses keeps to the Service's first family where it can, since a
// dual-stack pod is listed once for each.
func (f *facts) addresses(port string, trust func(endpoint) bool, own func(netip.AddrPort) bool) []string {
	var first, second []string
	for _, s := range f.slices {
		number := s.port(port)
		for _, e := range s.ready {
			address := netip.AddrPortFrom(e.address, uint16(number))
			isOwn := number != 0 && own != nil && own(address)
			switch {
			case isOwn && e.pod != "":
				return nil // It selects activators, so the other pods would loop too.
			case number == 0 || isOwn || !trust(e):
			case len(f.families) < 2 || s.family == f.families[0]:
				first = append(first, address.String())
			default:
				second = append(second, address.String())
			}
		}
	}
	if len(first) == 0 {
		first = second
	}
	slices.Sort(first)
	return slices.Compact(first)
}

func anyEndpoint(ports []scaler.Port) bool {
	return slices.ContainsFunc(ports, func(p scaler.Port) bool { return len(p.Endpoints) > 0 })
}
