package steering

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// PortRange is a run of ports, both ends included.
type PortRange struct{ First, Last uint16 }

// DefaultPorts lies below both the NodePorts and Linux's ephemeral ports.
var DefaultPorts = PortRange{First: 20000, Last: 29999}

// firewalled is where OpenShift serves its machines' configuration. It rejects
// connections to these ports on every address, a pod's too.
var firewalled = PortRange{First: 22623, Last: 22624}

// ParsePortRange reads "20000-29999", or a single port.
func ParsePortRange(text string) (PortRange, error) {
	firstText, lastText, isRun := strings.Cut(text, "-")
	if !isRun {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(firstText, 10, 16)
	last, lastErr := strconv.ParseUint(lastText, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return PortRange{}, fmt.Errorf("%q is not a range of ports, such as %s", text, DefaultPorts)
	}
	return PortRange{First: uint16(first), Last: uint16(last)}, nil
}

func (r PortRange) String() string {
	if r.First == r.Last {
		return strconv.Itoa(int(r.First))
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

func (r PortRange) contains(port uint16) bool { return r.First <= port && port <= r.Last }

func (r PortRange) size() int { return int(r.Last-r.First) + 1 }

// portSet has a bit for each port.
type portSet [1 << 16 / 64]uint64

// parsePortSet reads what String writes, and skips anything else.
func parsePortSet(text string) *portSet {
	set := &portSet{}
	for part := range strings.SplitSeq(text, ",") {
		if run, err := ParsePortRange(part); err == nil {
			for offset := range run.size() {
				set.add(run.First + uint16(offset))
			}
		}
	}
	return set
}

func (s *portSet) has(port uint16) bool { return s[port/64]&(1<<(port%64)) != 0 }
func (s *portSet) add(port uint16)      { s[port/64] |= 1 << (port % 64) }
func (s *portSet) remove(port uint16)   { s[port/64] &^= 1 << (port % 64) }

// differences yields, in order, the ports that only one of the sets has.
func (s *portSet) differences(other *portSet) iter.Seq[uint16] {
	return func(yield func(uint16) bool) {
		for i := range s {
			for word := s[i] ^ other[i]; word != 0; word &= word - 1 {
				if !yield(uint16(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// String writes runs, "8080,20000-24999". Ports are handed out in turn, so
// thousands of them make a short text.
func (s *portSet) String() string {
	var runs []PortRange
	for port := range s.differences(&portSet{}) {
		if last := len(runs) - 1; last >= 0 && runs[last].Last+1 == port {
			runs[last].Last = port
		} else {
			runs = append(runs, PortRange{First: port, Last: port})
		}
	}
	parts := make([]string, len(runs))
	for i, run := range runs {
		parts[i] = run.String()
	}
	return strings.Join(parts, ",")
}
