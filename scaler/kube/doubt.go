package kube

import (
	"net/netip"
	"time"
)

const (
	// doubtAfterWake covers the time from a pod's deletion to its slice's change,
	// for a wake that comes right behind the scale-down.
	doubtAfterWake = time.Second
	// doubtAfterIdle covers the same for a kind whose count is not watched.
	doubtAfterIdle = 5 * time.Second
)

// doubt holds the endpoints that still looked ready after a scale to zero.
type doubt struct {
	addresses map[netip.Addr]bool
	// until is zero for as long as the count is.
	until time.Time
}

// update returns the test of whether a ready endpoint can be trusted.
func (d *doubt) update(f *facts, now time.Time) (trust func(endpoint) bool) {
	before := d.addresses
	switch {
	case f.zero():
		d.until = time.Time{}
		d.keep(f, f.doomed)
	case len(before) == 0 || !d.until.IsZero() && !now.Before(d.until):
		*d = doubt{}
	default:
		if d.until.IsZero() {
			d.until = now.Add(doubtAfterWake)
		}
		d.keep(f, func(e endpoint) bool { return before[e.address] })
	}
	return func(e endpoint) bool { return !d.addresses[e.address] }
}

// all doubts every ready endpoint, after our own scale-down.
func (d *doubt) all(f *facts, now time.Time) {
	d.keep(f, func(endpoint) bool { return true })
	d.until = now.Add(doubtAfterIdle)
}

func (d *doubt) keep(f *facts, doubted func(endpoint) bool) {
	d.addresses = nil
	for _, s := range f.slices {
		for _, e := range s.ready {
			if !doubted(e) {
				continue
			}
			if d.addresses == nil {
				d.addresses = map[netip.Addr]bool{}
			}
			d.addresses[e.address] = true
		}
	}
}
