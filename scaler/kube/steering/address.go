package steering

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// ParseAddresses reads the addresses that a replica is to advertise. It refuses
// those that an EndpointSlice would.
func ParseAddresses(texts []string) (addresses []netip.Addr, err error) {
	for _, text := range texts {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		address = address.Unmap()
		switch {
		case err != nil || address.Zone() != "":
			return nil, fmt.Errorf("%q is not an IP address", text)
		case !address.IsGlobalUnicast():
			return nil, fmt.Errorf("an EndpointSlice cannot list %s, nor any loopback, link-local, multicast or unspecified address", address)
		case slices.ContainsFunc(addresses, func(other netip.Addr) bool { return familyOf(other) == familyOf(address) }):
			return nil, errors.New("give at most one address of each family")
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// CheckAddresses makes sure that this host can listen on each address, which
// would otherwise show only once a Service is idled.
func CheckAddresses(addresses []netip.Addr) error {
	for _, address := range addresses {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(address, 0).String())
		if err != nil {
			return fmt.Errorf("%s is not an address of this host: %w", address, err)
		}
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}
