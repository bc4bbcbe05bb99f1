package steering

import (
	"slices"
	"time"

	"github.com/http-activator/activator/scaler/kube/internal/index"

	"github.com/http-activator/activator/routes"
)

// portRest outlasts any router's memory of a port's last Service.
const portRest = 2 * time.Minute

// claim is a Service port's use of a listener port.
type claim struct {
	service, portName string
	shared            bool
}

func (c claim) target() routes.Target {
	return routes.Target{Service: c.service, Port: routes.PortRef{Name: c.portName}}
}

// ledger knows what the slices say of each port. Every replica keeps one, so a
// new leader knows which ports are taken and which are resting.
type ledger struct {
	ports PortRange
	// claims has them in order of arrival, once for each slice. The first holds
	// the port; only shared claims hold one together.
	claims map[uint16][]claim
	// sharers holds the shared claims. Any client can ask for any host, so the
	// answer must not take a search.
	sharers index.Of[alias, claim]
	// resting holds when each port without a claim was last spoken for.
	resting map[uint16]time.Time
	// promised holds the ports that were handed out and are in no slice yet.
	promised map[claim]uint16
	next     int
	// spare is nil unless the range is full. It then holds the few ports that
	// were only refused, which may differ by namespace and by the moment.
	spare []uint16
}

func newLedger(ports PortRange) *ledger {
	return &ledger{
		ports: ports, claims: map[uint16][]claim{}, sharers: index.Of[alias, claim]{},
		resting: map[uint16]time.Time{}, promised: map[claim]uint16{},
	}
}

func (s *slice) claimOf(port slicePort) claim {
	return claim{service: s.serviceKey(), portName: port.name, shared: port.shared}
}

// replace takes nil for a side on which the slice does not exist, and returns
// the ports whose claims have changed.
func (l *ledger) replace(before, after *slice, now time.Time) (changed []uint16) {
	var had, has []slicePort
	if before != nil {
		had = before.ports
	}
	if after != nil {
		has = after.ports
	}
	for _, port := range has {
		if !slices.Contains(had, port) {
			l.add(port.number, after.claimOf(port))
			changed = append(changed, port.number)
		}
	}
	for _, port := range had {
		if !slices.Contains(has, port) {
			l.remove(port.number, before.claimOf(port), now)
			changed = append(changed, port.number)
		}
	}
	return changed
}

func (l *ledger) add(port uint16, c claim) {
	l.claims[port] = append(l.claims[port], c)
	for _, name := range c.aliases(port) {
		l.sharers.File(name, c, true)
	}
	delete(l.resting, port)
	delete(l.promised, c)
	// Going on from the highest port keeps clear of those that were freed
	// before this replica started.
	if l.ports.contains(port) {
		l.next = max(l.next, int(port-l.ports.First)+1)
	}
}

func (l *ledger) remove(port uint16, c claim, now time.Time) {
	for _, name := range c.aliases(port) {
		l.sharers.File(name, c, false)
	}
	claims := l.claims[port]
	for i := len(claims) - 1; i >= 0; i-- {
		if claims[i] == c {
			l.claims[port] = slices.Delete(claims, i, i+1)
			break
		}
	}
	if len(l.claims[port]) == 0 {
		delete(l.claims, port)
		l.resting[port] = now
	}
}

// admits reports whether a port is, or could be, held by the claim.
func (l *ledger) admits(port uint16, c claim) bool {
	claims := l.claims[port]
	return len(claims) == 0 || claims[0] == c || claims[0].shared && c.shared
}

// allot returns a free port, and the same one until a slice shows it, so that a
// write which is retried uses up no more.
func (l *ledger) allot(c claim, refused func(port uint16) bool, now time.Time) (uint16, bool) {
	if port, ok := l.promised[c]; ok && len(l.claims[port]) == 0 && !refused(port) {
		l.resting[port] = now
		return port, true
	}
	if l.spare != nil && !slices.ContainsFunc(l.spare, func(port uint16) bool { return !refused(port) }) {
		return 0, false
	}
	spare := []uint16{}
	for range l.ports.size() {
		l.next %= l.ports.size()
		port := l.ports.First + uint16(l.next)
		l.next++
		switch _, rests := l.resting[port]; {
		case rests || len(l.claims[port]) > 0:
		case refused(port):
			spare = append(spare, port)
		default:
			l.promised[c], l.resting[port] = port, now
			return port, true
		}
	}
	l.spare = spare
	return 0, false
}

// expire frees the ports that have rested long enough.
func (l *ledger) expire(now time.Time) {
	for port, since := range l.resting {
		if now.Sub(since) >= portRest {
			delete(l.resting, port)
			l.spare = nil
		}
	}
	for c, port := range l.promised {
		if _, rests := l.resting[port]; !rests {
			delete(l.promised, c)
		}
	}
}
