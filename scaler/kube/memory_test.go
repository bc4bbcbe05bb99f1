package kube

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// remembering is the Service "web", and what is remembered of it as time passes.
type remembering struct {
	*world
	memory memory
	doubt  doubt
	now    time.Time
}

func newRemembering(replicas int32, annotations ...map[string]string) *remembering {
	r := &remembering{world: newWorld(), now: epoch}
	r.deploy("web", replicas)
	r.addService("web", "app=web", annotations...)
	r.after(0)
	return r
}

// after looks at the Service, and returns its trusted endpoints and stale records.
func (r *remembering) after(pause time.Duration) (trusted []string, stale []Record) {
	r.now = r.now.Add(pause)
	f := r.of("web")
	trusted = f.addresses("http", r.doubt.update(f, r.now), nil)
	r.memory.update(f, len(trusted) > 0, r.now)
	return trusted, r.memory.takeStale(f, r.now)
}

func (r *remembering) stale(pause time.Duration) int {
	_, stale := r.after(pause)
	return len(stale)
}

func (r *remembering) trusted(pause time.Duration) []string {
	trusted, _ := r.after(pause)
	return trusted
}

func TestARecordIsStaleOnlyAfterItHasStoodWithTheWorkloadUp(t *testing.T) {
	r := newRemembering(0, idled(-time.Hour, "deploy/web=2"))
	assert.Zero(t, r.stale(time.Hour), "at zero")

	r.deploy("web", 1)
	assert.Zero(t, r.stale(0))
	assert.Zero(t, r.stale(StaleAfter-time.Second))

	r.addService("web", "app=web", idled(0, "deploy/web=1"))
	assert.Zero(t, r.stale(time.Second), "a new record starts afresh")
	assert.Equal(t, 1, r.stale(StaleAfter))
}

func TestIdlingLastsFromTheRecordToTheScaleDown(t *testing.T) {
	r := newRemembering(2)
	assert.False(t, r.memory.idling(r.now))

	r.addService("web", "app=web", idled(0, "deploy/web=2"))
	r.after(0)
	assert.True(t, r.memory.idling(r.now))
	assert.False(t, r.memory.idling(r.now.Add(StaleAfter)), "an idling that was abandoned")

	r.deploy("web", 0)
	r.after(time.Second)
	r.deploy("web", 1)
	r.after(time.Second)
	assert.False(t, r.memory.idling(r.now), "a manual scale-up leaves the record behind")
}

func TestAClearedRecordGrantsAWakeForOneHoldTimeout(t *testing.T) {
	r := newRemembering(0, idled(0, "deploy/web=3"))
	r.after(time.Hour)
	r.addService("web", "app=web")
	r.after(0)

	assert.Equal(t, "Deployment.apps/web=3", Describe(r.memory.granted(time.Minute, r.now.Add(time.Minute)), "%s=%d"))
	assert.Nil(t, r.memory.granted(time.Minute, r.now.Add(time.Minute+1)))
	info := r.of("web").info(r.memory.woken(r.of("web")))
	assert.True(t, info.Served)
	assert.False(t, info.Wakeable)
}

func TestOurSliceDoesNotOutlastAWithdrawnOptIn(t *testing.T) {
	r := newRemembering(0)
	ours := r.newSlice("ours", "web")
	ours.Labels["endpointslice.kubernetes.io/managed-by"] = ManagedBy
	r.addSlice(ours)
	assert.True(t, r.memory.woken(r.of("web")), "a replica that starts after the wake")

	r.addService("web", "app=web", optIn)
	r.after(0)
	r.addService("web", "app=web")
	r.after(0)
	assert.False(t, r.memory.woken(r.of("web")))
}

func TestEndpointsAreDoubtedFromAScaleToZeroUntilJustAfterTheWake(t *testing.T) {
	r := newRemembering(1, optIn)
	r.addSlice(r.newSlice("s", "web", podAt("web-old", 1), podAt("bare", 2)))
	assert.Len(t, r.trusted(0), 2)

	r.deploy("web", 0)
	assert.Equal(t, []string{"10.0.0.2:8080"}, r.trusted(time.Hour), "a pod that is not the workload's stays")

	r.deploy("web", 2)
	r.addSlice(r.newSlice("s", "web", podAt("web-old", 1), podAt("web-new", 3)))
	assert.Equal(t, []string{"10.0.0.3:8080"}, r.trusted(0))
	assert.Len(t, r.trusted(doubtAfterWake), 2, "it was never told to stop")
}
