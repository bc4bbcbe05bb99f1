package scaler

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	down  = Observation{Ports: []Port{{}}}
	ready = Observation{Ports: []Port{{Endpoints: []string{"192.0.2.1:80"}}}, Up: true}
)

// rig is a scripted backend, and the listener of its service.
type rig struct {
	*Service
	wakeErrors chan error
	idle       func(ctx context.Context, commit func() bool) error

	mu       sync.Mutex
	demands  []Demand
	scaledUp int
	failures []Reason
}

type rigBackend struct{ *rig }

func (rigBackend) Attach(*Service) {}
func (rigBackend) Close()          {}

func (b rigBackend) Wake(_ context.Context, demand Demand) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.demands = append(b.demands, demand)
	select {
	case err := <-b.wakeErrors:
		return false, err
	default:
		return !demand.Repeat, nil
	}
}

func (b rigBackend) Idle(ctx context.Context, commit func() bool) error { return b.idle(ctx, commit) }

func (*rig) ViewChanged()        {}
func (*rig) Ready(time.Duration) {}
func (r *rig) Scaled()           { r.scaledUp++ }
func (r *rig) WakeFailed(reason Reason) {
	r.failures = append(r.failures, reason)
}

func withRig(t *testing.T, settings Settings, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{wakeErrors: make(chan error, 100)}
		r.idle = func(_ context.Context, commit func() bool) error {
			if commit() {
				r.Observe(down)
			}
			return nil
		}
		r.Service = NewService(rigBackend{r}, settings, r, zerolog.Nop())
		defer r.Close()
		r.Observe(down)
		test(t, r)
	})
}

// after lets time pass, and returns the state that the service has come to.
func (r *rig) after(d time.Duration) State {
	time.Sleep(d)
	synctest.Wait()
	return r.Status().State
}

var neverIdle = Settings{HoldTimeout: time.Minute}

func TestAWakeIsPursuedUntilAnEndpointIsReady(t *testing.T) {
	withRig(t, neverIdle, func(t *testing.T, r *rig) {
		require.Equal(t, Idle, r.after(time.Hour))
		begun := time.Now()
		r.Press(Starved, "GET /")
		require.Equal(t, Waking, r.after(pursueEvery+time.Second))
		assert.Equal(t, []Demand{{Cause: "GET /"}, {Cause: "GET /", Repeat: true, Overdue: true}}, r.demands)

		r.Observe(ready)
		r.Press(Draining, "")
		require.Equal(t, Active, r.after(time.Second))
		r.Press(Calm, "")
		require.Equal(t, Active, r.after(time.Hour))
		assert.Len(t, r.demands, 2)
		assert.Equal(t, 1, r.scaledUp)
		assert.Equal(t, []Wake{{
			Cause: "GET /", Started: begun, Scaled: begun, Ready: begun.Add(3 * time.Second), Drained: begun.Add(4 * time.Second),
		}}, r.Status().Wakes)
	})
}

func TestAWakeGrowsOverdueThoughNoRequestWaitsLong(t *testing.T) {
	withRig(t, neverIdle, func(t *testing.T, r *rig) {
		for range 3 {
			r.Press(Starved, "")
			r.after(pursueEvery / 2)
			r.Press(Calm, "")
		}
		assert.Equal(t, []Demand{{}, {}, {Overdue: true}}, r.demands)
	})
}

func TestAChangedBackendIsWokenAgainAtOnce(t *testing.T) {
	withRig(t, neverIdle, func(t *testing.T, r *rig) {
		r.Press(Starved, "")
		r.after(0)
		r.Observe(Observation{Ports: down.Ports, Revision: 1})
		r.after(0)
		assert.Equal(t, []Demand{{}, {Repeat: true}}, r.demands)
	})
}

func TestAPassingErrorIsRetriedWithBackoffWhileRequestsWait(t *testing.T) {
	withRig(t, neverIdle, func(t *testing.T, r *rig) {
		for range 50 {
			r.wakeErrors <- errors.New("too many requests")
		}
		r.Press(Starved, "")
		require.Equal(t, Waking, r.after(10*time.Second))
		assert.Len(t, r.demands, 8)
		assert.Nil(t, r.View().Refusal)
		assert.Equal(t, &Fault{ReasonWakeRetrying, "too many requests"}, r.Status().Cause)
	})
}

func TestADefiniteErrorRefusesUntilItsBackoffEnds(t *testing.T) {
	withRig(t, neverIdle, func(t *testing.T, r *rig) {
		fault := Faultf("broken", "it is")
		for _, backoff := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			r.wakeErrors <- fault
			r.Press(Starved, "")
			require.Equal(t, Failed, r.after(0))
			r.Press(Calm, "")
			require.Equal(t, Failed, r.after(backoff-time.Millisecond))
			assert.Same(t, fault, r.View().Refusal)
			require.Equal(t, Idle, r.after(time.Millisecond))
			assert.Nil(t, r.View().Refusal)
			assert.Same(t, fault, r.Status().Cause)
		}
		r.Fail(fault)
		r.Observe(ready)
		assert.Equal(t, Active, r.after(0), "an endpoint ends the backoff")
		assert.Len(t, r.failures, 4)
	})
}

func TestAWakeThatRunsOutOfTimeFailsWithItsObstacle(t *testing.T) {
	withRig(t, neverIdle, func(t *testing.T, r *rig) {
		r.Press(Starved, "")
		r.Observe(Observation{Ports: down.Ports, Up: true, Obstacle: Faultf("unschedulable", "no node")})
		r.after(time.Second)
		r.Press(Calm, "")
		r.after(time.Hour)
		assert.Equal(t, []Reason{"unschedulable"}, r.failures)
		assert.Nil(t, r.View().Refusal, "a later request may succeed")
	})
}

func TestAPausedServiceIsNeverWoken(t *testing.T) {
	withRig(t, neverIdle, func(t *testing.T, r *rig) {
		r.Observe(Observation{Ports: down.Ports, Refusal: Faultf(ReasonPaused, "")})
		r.Nudge("")
		r.Press(Starved, "")
		r.after(time.Hour)
		assert.Empty(t, r.demands)
	})
}

var idleInAMinute = Settings{HoldTimeout: time.Minute, IdleAfter: time.Minute}

func TestQuietTimeRunsFromTheWakeAndFromTheLastUse(t *testing.T) {
	withRig(t, idleInAMinute, func(t *testing.T, r *rig) {
		r.after(time.Hour)
		r.Observe(ready)
		require.Equal(t, Active, r.after(59*time.Second))
		r.BeginUse()
		require.Equal(t, Active, r.after(time.Hour+30*time.Second))
		r.EndUse()
		require.Equal(t, Active, r.after(59*time.Second))
		r.NoteUse(time.Now())
		require.Equal(t, Active, r.after(59*time.Second))
		assert.Equal(t, Idle, r.after(time.Second))
	})
}

func TestARequestBeforeTheScaleDownCancelsIt(t *testing.T) {
	withRig(t, idleInAMinute, func(t *testing.T, r *rig) {
		committed := true
		r.idle = func(ctx context.Context, commit func() bool) error {
			<-ctx.Done()
			committed = commit()
			return ctx.Err()
		}
		r.Observe(ready)
		require.Equal(t, Idling, r.after(time.Minute))
		assert.Equal(t, ready.Ports, r.View().Ports)
		r.BeginUse()
		r.EndUse()
		require.Equal(t, Active, r.after(0))
		assert.False(t, committed)
		assert.Nil(t, r.Status().Cause)
	})
}

func TestARequestAfterTheScaleDownWaitsForItAndWakes(t *testing.T) {
	withRig(t, idleInAMinute, func(t *testing.T, r *rig) {
		r.idle = func(ctx context.Context, commit func() bool) error {
			assert.True(t, commit())
			time.Sleep(time.Second)
			assert.NoError(t, ctx.Err())
			r.Observe(down)
			return nil
		}
		r.Observe(ready)
		require.Equal(t, Idling, r.after(time.Minute))
		assert.Empty(t, r.View().Ports[0].Endpoints)
		r.BeginUse()
		r.Press(Starved, "")
		r.EndUse()
		require.Equal(t, Idling, r.after(time.Second/2))
		assert.Equal(t, Waking, r.after(time.Second/2))
		assert.Len(t, r.demands, 1)
	})
}

func TestABackendThatWillNotIdleSaysWhy(t *testing.T) {
	withRig(t, idleInAMinute, func(t *testing.T, r *rig) {
		fault, tries := Faultf("no-activity-signal", "none is set"), 0
		r.idle = func(context.Context, func() bool) error {
			tries++
			return fault
		}
		r.Observe(ready)
		require.Equal(t, Active, r.after(time.Minute+idleRetry))
		assert.Equal(t, 2, tries)
		assert.Same(t, fault, r.Status().Cause)
	})
}
