package activity

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	activityLabel          = "http-activator/activity"
	lastUseAnnotation      = "http-activator/last-use"
	mattersUntilAnnotation = "http-activator/matters-until"

	leaseSeconds = 15
	// mostBytes keeps a report within the limit on an object's annotations.
	mostBytes = 200 << 10
	// entryBytes is what an entry takes beside its name.
	entryBytes = 17
)

// ledger holds the last use of each Service by this replica.
type ledger map[string]used

type used struct {
	Use
	at time.Time
}

func (l ledger) note(use Use, at time.Time) {
	if known := l[use.Service].at; known.After(at) {
		at = known
	}
	l[use.Service] = used{use, at}
}

// report is what one replica says in its Lease.
type report struct {
	// active is set while the replica runs and keeps renewing.
	active bool
	// lastUse is in Unix milliseconds.
	lastUse      map[string]int64
	mattersUntil time.Time
	version      string
}

// report forgets what no longer matters. If the rest is too much, the Services
// that are about to be idled come first: for them it decides.
func (l ledger) report(now time.Time) report {
	maps.DeleteFunc(l, func(_ string, u used) bool { return now.Sub(u.at) > u.Quiet })
	rank := func(u used) int {
		if u.Idling {
			return 0
		}
		return 1
	}
	r, room := report{lastUse: map[string]int64{}, mattersUntil: now}, mostBytes
	for _, u := range slices.SortedFunc(maps.Values(l), func(a, b used) int { return cmp.Or(rank(a)-rank(b), b.at.Compare(a.at)) }) {
		if room -= len(u.Service) + entryBytes; room < 0 {
			break
		}
		r.lastUse[u.Service] = u.at.UnixMilli()
		if until := u.at.Add(u.Quiet); until.After(r.mattersUntil) {
			r.mattersUntil = until
		}
	}
	return r
}

func (r report) lease(name, identity string) *coordinationv1.Lease {
	lastUse, _ := json.Marshal(r.lastUse) // Strings and numbers cannot fail.
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{activityLabel: "true"},
			Annotations: map[string]string{
				lastUseAnnotation: string(lastUse), mattersUntilAnnotation: r.mattersUntil.UTC().Format(time.RFC3339Nano),
			},
		},
		Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(leaseSeconds))},
	}
	if r.active {
		lease.Spec.HolderIdentity = &identity
	}
	return lease
}

// readReport takes what it cannot read as saying nothing.
func readReport(lease *coordinationv1.Lease, now time.Time) report {
	r := report{version: lease.ResourceVersion}
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{})
	r.active = lease.Spec.HolderIdentity != nil && now.Sub(renewed.Time) < leaseSeconds*time.Second
	_ = json.Unmarshal([]byte(lease.Annotations[lastUseAnnotation]), &r.lastUse)
	r.mattersUntil, _ = time.Parse(time.RFC3339Nano, lease.Annotations[mattersUntilAnnotation])
	return r
}

func latest(reports map[string]report, services []string) (at time.Time) {
	for _, r := range reports {
		for _, service := range services {
			if milliseconds, ok := r.lastUse[service]; ok && time.UnixMilli(milliseconds).After(at) {
				at = time.UnixMilli(milliseconds)
			}
		}
	}
	return at
}

// anySilent reports whether a live replica has not renewed between two reads.
func anySilent(before, now map[string]report) bool {
	for name, r := range now {
		if r.active && r.version == before[name].version {
			return true
		}
	}
	return false
}
