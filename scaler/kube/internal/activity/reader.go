package activity

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// readPause lies between two lists, however many Services ask.
const readPause = fastestBeat / 2

// reader shares each list of the Leases among those who were waiting when it began.
type reader struct {
	leases typedcoordinationv1.LeaseInterface
	own    string
	// begun counts the lists.
	begun atomic.Uint64

	// turn guards the rest. Unlike a mutex, the wait for it can be given up.
	turn   chan struct{}
	nextAt time.Time
	// latest is the number of the list that gave reports and err.
	latest  uint64
	reports map[string]report
	err     error
}

func newReader(leases typedcoordinationv1.LeaseInterface, own string) *reader {
	return &reader{leases: leases, own: own, turn: make(chan struct{}, 1)}
}

// read never answers from a list that began before it was called, which could
// miss a request. The result is shared, and must not be changed.
func (r *reader) read(ctx context.Context) (map[string]report, error) {
	tooEarly := r.begun.Load()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case r.turn <- struct{}{}:
	}
	defer func() { <-r.turn }()
	if r.latest > tooEarly {
		return r.reports, r.err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Until(r.nextAt)):
	}
	number := r.begun.Add(1)
	reports, err := r.list(ctx)
	r.nextAt = time.Now().Add(readPause)
	// That one caller gave up is no answer for the others.
	if ctx.Err() == nil {
		r.latest, r.reports, r.err = number, reports, err
	}
	return reports, err
}

// list also sweeps away the Leases that have nothing left to say.
func (r *reader) list(ctx context.Context) (map[string]report, error) {
	list, err := r.leases.List(ctx, metav1.ListOptions{LabelSelector: activityLabel})
	if err != nil {
		return nil, err
	}
	others, now := map[string]report{}, time.Now()
	for _, lease := range list.Items {
		if lease.Name == r.own {
			continue
		}
		if published := readReport(&lease, now); published.active || now.Before(published.mattersUntil) {
			others[lease.Name] = published
		} else {
			// If this fails, the next list tries.
			_ = r.leases.Delete(ctx, lease.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
		}
	}
	return others, nil
}
