package kube

import (
	"fmt"
	"net/netip"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"
)

func crowdedWorld(services int) *world {
	w := newWorld()
	for i := range services {
		name := fmt.Sprint("app", i)
		w.addWorkload(deployments, name, "team=shop,app="+name, 0)
		w.addService(name, "team=shop,app="+name, idled(0, "deploy/"+name+"=1"))
	}
	return w
}

func TestAChangeIsTracedOnlyToTheServicesThatItConcerns(t *testing.T) {
	w := crowdedWorld(50)
	w.addService("admin", "app=app7")
	both := []string{"admin", "app7"}

	assert.Equal(t, both, w.concerned(func() { w.addWorkload(deployments, "app7", "team=shop,app=app7", 1) }))
	assert.Equal(t, both, w.concerned(func() { w.addService("app7", "team=shop,app=app7") }), "its record is cleared")
	assert.Equal(t, []string{"app7"}, w.concerned(func() { w.addSlice(w.newSlice("s", "app7")) }))
	assert.Equal(t, both, w.concerned(func() { w.addWorkload(deployments, "app7", "app=other", 1) }), "they lose their pods")
}

func TestWhatIsDeletedLeavesNothingBehind(t *testing.T) {
	w := crowdedWorld(3)
	w.addWorkload(replicaSets, "web-1", "app=web", 0, rollout)
	w.putScale(ref{"ns", "example.com", "rollout", "web"}, stamp{}, 1)
	w.addSlice(w.newSlice("s", "app0"))

	w.putSlice(keyOf("s"), nil)
	for key := range w.workloads {
		w.putWorkload(key, nil)
	}
	for _, key := range w.keys() {
		w.putService(key, nil)
	}

	w.changed = nil
	assert.Equal(t, newCatalog(nil), w.catalog)
}

func TestOurOwnWriteIsNotUndoneByAnOlderWatchEvent(t *testing.T) {
	w := newWorld()
	w.deploy("web", 0)
	w.addService("web", "app=web", optIn)
	key := deployments.named("web").in("ns")

	w.putScale(key, stamp{uid: "web", version: "100"}, 2)
	w.deploy("web", 0)
	assert.True(t, w.of("web").up())

	w.version = 100
	w.deploy("web", 0)
	assert.True(t, w.of("web").zero())
	w.putScale(key, stamp{uid: "web", version: "100"}, 2)
	assert.True(t, w.of("web").zero(), "nor does a slow answer undo a newer event")
}

func TestLiveSlicesStandUntilTheWatchPassesThem(t *testing.T) {
	w := newWorld()
	w.addService("web", "app=web")
	w.addSlice(w.newSlice("s", "web"))
	stalled := w.newSlice("s", "web")
	live := sliceList{[]*slice{trimSlice(w.newSlice("s", "web", podAt("web-a", 1)))}, strconv.Itoa(w.version)}

	require.True(t, w.putLiveSlices(keyOf("web"), live))
	w.addSlice(stalled)
	assert.Equal(t, []string{"10.0.0.1:8080"}, w.ready("web"))

	w.addSlice(w.newSlice("s", "web", podAt("web-b", 2)))
	assert.False(t, w.putLiveSlices(keyOf("web"), live))
	assert.Equal(t, []string{"10.0.0.2:8080"}, w.ready("web"))
}

func TestOnlyPodsThatServeAreEndpoints(t *testing.T) {
	w := newWorld()
	w.addService("web", "app=web")
	unready, published, leaving := podAt("a", 2), podAt("b", 3), podAt("c", 4)
	unready.Conditions.Ready = new(false)
	published.Conditions = discoveryv1.EndpointConditions{Ready: new(true), Serving: new(false)}
	leaving.Conditions = discoveryv1.EndpointConditions{Ready: new(true), Terminating: new(true)}
	ours := w.newSlice("ours", "web", podAt("activator", 9))
	ours.Labels[discoveryv1.LabelManagedBy] = ManagedBy
	second := w.newSlice("v6", "web", discoveryv1.Endpoint{Addresses: []string{"fd00::1"}})
	second.AddressType = discoveryv1.AddressTypeIPv6
	w.addSlice(ours)
	w.addSlice(second)

	w.addSlice(w.newSlice("v4", "web", unready, published, leaving))
	assert.Equal(t, []string{"[fd00::1]:8080"}, w.ready("web"))
	w.addSlice(w.newSlice("v4", "web", podAt("d", 1), podAt("d", 1)))
	assert.Equal(t, []string{"10.0.0.1:8080"}, w.ready("web"), "a pod counts once")
}

func TestOurOwnAddressIsNoEndpoint(t *testing.T) {
	w := newWorld()
	w.addService("web", "")
	own := func(address netip.AddrPort) bool { return address.String() == "10.0.0.9:8080" }
	ready := func() []string { return w.of("web").addresses("http", func(endpoint) bool { return true }, own) }

	w.addSlice(w.newSlice("s", "web", podAt("", 1), podAt("", 9)))
	assert.Equal(t, []string{"10.0.0.1:8080"}, ready())
	w.addSlice(w.newSlice("s", "web", podAt("activator-a", 1), podAt("activator-b", 9)))
	assert.Empty(t, ready(), "nor are the other replicas")
}

func TestANamedPortHasItsNumberWhileNoPodRuns(t *testing.T) {
	w := newWorld()
	w.deploy("web", 0)
	w.addService("web", "app=web", optIn)
	assert.EqualValues(t, 8080, w.of("web").info(false).Ports[0].PodPort)
}

func BenchmarkOneChange(b *testing.B) {
	for _, services := range []int{500, 5000} {
		b.Run(strconv.Itoa(services), func(b *testing.B) {
			w := crowdedWorld(services)
			for b.Loop() {
				w.addWorkload(deployments, "app7", "team=shop,app=app7", 0)
				w.of("app7")
			}
		})
	}
}

func TestAServiceIsFoundByItsClusterIPsWhileItLasts(t *testing.T) {
	w := newWorld()
	w.putService(keyOf("web"), &service{key: keyOf("web"), clusterIPs: []string{"10.96.0.1", "fd00::1"}})
	assert.Equal(t, []string{"ns/web"}, w.servicesAt("fd00::1"))
	w.putService(keyOf("web"), nil)
	assert.Empty(t, w.atClusterIP)
}
