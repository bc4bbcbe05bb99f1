package kube

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// memory holds what the cluster no longer shows about a Service. It is driven
// by the clock that it is given, and does no I/O.
type memory struct {
	uid     types.UID
	optedIn bool
	// hadRecord keeps the Service served after its record is cleared.
	hadRecord bool
	// withdrawn is set once an opt-in is taken back: then our slice, which is
	// about to go, is no reason to serve it.
	withdrawn bool

	// records holds the fingerprints of the records in force, and arrivals counts
	// the new ones.
	records  []string
	arrivals int
	// recorded is the latest plan that came from a record, and cleared is when
	// that record went.
	recorded []Target
	cleared  time.Time

	// idlingUntil is zero unless a scale-down is awaited.
	idlingUntil time.Time
	// staleAt is zero unless the Service is up in spite of its own record.
	staleAt   time.Time
	zeroSince time.Time
}

func (m *memory) update(f *facts, ready bool, now time.Time) {
	if m.uid != f.uid {
		// Requests held for the Service that this one replaces keep their wake.
		if m.records != nil {
			m.cleared = now
		}
		*m = memory{uid: f.uid, arrivals: m.arrivals, recorded: m.recorded, cleared: m.cleared}
	}
	if m.optedIn && !f.optedIn {
		m.hadRecord, m.withdrawn = false, true
	}
	m.optedIn = f.optedIn
	m.noteRecords(f, now)

	down := len(f.planned) > 0 && !slices.ContainsFunc(f.planned, (*workload).up)
	if down || len(f.planned) == 0 && !ready {
		m.idlingUntil = time.Time{}
	}
	switch {
	case m.records == nil || down || !f.up():
		m.staleAt = time.Time{}
	case m.staleAt.IsZero():
		m.staleAt = now.Add(StaleAfter)
	}
	switch {
	case !f.zero():
		m.zeroSince = time.Time{}
	case m.zeroSince.IsZero():
		m.zeroSince = now
	}
}

func (m *memory) noteRecords(f *facts, now time.Time) {
	var records []string
	arrived := false
	for _, record := range f.plan.sound() {
		records = append(records, record.fingerprint())
		arrived = arrived || !slices.Contains(m.records, record.fingerprint())
	}
	switch {
	case arrived:
		m.arrivals++
		m.hadRecord, m.recorded = true, f.plan.Targets
		m.idlingUntil, m.staleAt = now.Add(StaleAfter), time.Time{}
	case records == nil && m.records != nil:
		m.cleared, m.idlingUntil = now, time.Time{}
	}
	m.records = records
}

func (m *memory) woken(f *facts) bool { return m.hadRecord || f.steered() && !m.withdrawn }

func (m *memory) idling(now time.Time) bool { return now.Before(m.idlingUntil) }

// takeStale returns the Service's own records each time that they have stood
// for StaleAfter while it was up.
func (m *memory) takeStale(f *facts, now time.Time) []Record {
	if m.staleAt.IsZero() || now.Before(m.staleAt) {
		return nil
	}
	m.staleAt = now.Add(StaleAfter)
	return slices.DeleteFunc(f.plan.sound(), func(r Record) bool { return r.Service != f.key.Name })
}

// granted returns the cleared record's targets for as long as a request that
// was held under it can still be waiting. Steady traffic must not prolong that,
// or nobody could scale a broken workload to zero.
func (m *memory) granted(holdTimeout time.Duration, now time.Time) []Target {
	if m.records == nil && now.Sub(m.cleared) > holdTimeout {
		return nil
	}
	return m.recorded
}
