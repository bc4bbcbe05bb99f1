package activity

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const (
	slowestBeat = 5 * time.Second
	// fastestBeat is kept while a Service is about to be idled, for the replica
	// that waits to hear from us.
	fastestBeat = 250 * time.Millisecond
	writeLimit  = 3 * time.Second
)

// User knows when it was last used.
type User interface{ LastUse() time.Time }

// Use says what a User stands for.
type Use struct {
	Service string
	// Quiet is how long after its last use that still matters.
	Quiet time.Duration
	// Idling is set while some replica is about to scale it down.
	Idling bool
}

// Peers shares use between replicas. Each keeps one Lease with the last use of
// its Services, and renews it only while one of them is up.
type Peers struct {
	leases         typedcoordinationv1.LeaseInterface
	name, identity string
	log            zerolog.Logger
	poke           chan struct{}
	reader         *reader
	// lease is ours as last written. Only Run touches it.
	lease *coordinationv1.Lease

	mu      sync.Mutex
	tracked map[User]Use
	ledger  ledger
	// trouble is why the latest renewal failed.
	trouble error
}

// NewPeers returns peers that write nothing until a User is tracked.
func NewPeers(leases typedcoordinationv1.LeaseInterface, identity string, log zerolog.Logger) *Peers {
	name := "http-activator-activity-" + strings.ToLower(rand.Text()[:10])
	return &Peers{
		leases: leases, name: name, identity: identity, log: log, reader: newReader(leases, name),
		poke: make(chan struct{}, 1), tracked: map[User]Use{}, ledger: ledger{},
	}
}

// Track publishes a User's use from now on.
func (p *Peers) Track(user User, use Use) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, hurry := len(p.tracked) == 0, use.Idling && !p.tracked[user].Idling
	if p.tracked[user] = use; first || hurry {
		select {
		case p.poke <- struct{}{}:
		default:
		}
	}
}

// Untrack keeps the last use, which still counts after this replica has gone.
func (p *Peers) Untrack(user User) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if use, ok := p.tracked[user]; ok {
		p.ledger.note(use, user.LastUse())
		delete(p.tracked, user)
	}
}

// Run renews the Lease until ctx ends.
func (p *Peers) Run(ctx context.Context) {
	var beat <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			if beat == nil {
				return
			}
		case <-p.poke:
		case <-beat:
		}
		beat = nil
		if pause := p.renew(ctx); pause > 0 {
			beat = time.After(pause)
		}
	}
}

// renew returns the pause until the next renewal, or zero if none is needed.
func (p *Peers) renew(ctx context.Context) time.Duration {
	published, pause := p.collect()
	published.active = pause > 0 && ctx.Err() == nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeLimit)
	defer cancel()
	err := p.write(ctx, published)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && p.trouble == nil {
		p.log.Warn().Err(err).Msg("cannot share activity with other replicas through a Lease")
	}
	p.trouble = err
	return pause
}

func (p *Peers) collect() (report, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var pause time.Duration
	for user, use := range p.tracked {
		p.ledger.note(use, user.LastUse())
		wanted := min(max(use.Quiet/4, fastestBeat), slowestBeat)
		if use.Idling {
			wanted = fastestBeat
		}
		if pause == 0 || wanted < pause {
			pause = wanted
		}
	}
	return p.ledger.report(time.Now()), pause
}

func (p *Peers) write(ctx context.Context, published report) (err error) {
	lease := p.lease
	p.lease = nil
	if lease == nil {
		if lease, err = p.leases.Get(ctx, p.name, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	next := published.lease(p.name, p.identity)
	if err != nil {
		next, err = p.leases.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.ResourceVersion = lease.ResourceVersion
		next, err = p.leases.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err == nil && published.active {
		p.lease = next // One that rests may be swept away, so it is read again.
	}
	return err
}

// LastUse returns the latest use of any of the Services that other replicas have published.
func (p *Peers) LastUse(ctx context.Context, services ...string) (time.Time, error) {
	others, err := p.others(ctx)
	return latest(others, services), err
}

// Confirm is LastUse after every live replica has spoken anew, so that it also
// covers a request that began a moment ago.
func (p *Peers) Confirm(ctx context.Context, services ...string) (time.Time, error) {
	before, err := p.others(ctx)
	for now := before; err == nil; now, err = p.others(ctx) {
		if !anySilent(before, now) {
			return latest(now, services), nil
		}
	}
	return time.Time{}, err
}

// others returns what the other replicas say, by the names of their Leases.
func (p *Peers) others(ctx context.Context) (map[string]report, error) {
	p.mu.Lock()
	trouble := p.trouble
	p.mu.Unlock()
	if trouble != nil {
		// The others would fail alike, and their silence would pass for quiet.
		return nil, fmt.Errorf("cannot write the Lease that shares activity between replicas: %w", trouble)
	}
	others, err := p.reader.read(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Leases that share activity between replicas: %w", err)
	}
	return others, nil
}
