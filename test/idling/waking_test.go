package idling

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/apiproxy"
	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
)

func TestAPausedServiceIsNeverWoken(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn("paused", "true")})
	activator := ns.StartActivator(cluster.ActivatorOptions{})

	answer := web.Via(activator.Listen).Send().Require(t, 503)
	assert.Contains(t, answer.Body, "paused")
	assert.NotEmpty(t, answer.Header.Get("Retry-After"))
	assert.Contains(t, fail(t, ns, "wake", "web"), "is paused")
	require.Zero(t, web.Replicas())

	ns.Annotate("web", cluster.OptIn("paused", "false"))
	activator.WaitService(web.Key, "no reason", func(s binary.Service) bool { return s.Reason == "" })
	web.Via(activator.Listen).Send().Require(t, 200)
}

func TestCompanionsWakeAlongsideEvenInACycle(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn("wake-with", "api,frozen")})
	api := ns.Deploy(cluster.App{Name: "api", Annotations: cluster.OptIn("wake-with", "db, web")})
	db := ns.Deploy(cluster.App{Name: "db", Kind: cluster.StatefulSet, Annotations: cluster.OptIn("wake-with", "api", "replicas", "2")})
	frozen := ns.Deploy(cluster.App{Name: "frozen", Annotations: cluster.OptIn("paused", "true")})
	activator := ns.StartActivator(cluster.ActivatorOptions{})

	web.Via(activator.Listen).Send().Require(t, 200)

	api.WaitReady(1)
	db.WaitReady(2)
	ns.WaitEvent("db", "Woken", "alongside "+web.Key)
	testenv.UntilEqual(t, "the wakes", 3, func() float64 { return activator.Metric("activator_wakes_total") })
	assert.Zero(t, frozen.Replicas())

	succeed(t, ns, "idle", "web", "api", "db")
	assert.Contains(t, fail(t, ns, "wake", "db"), "/frozen is paused")
	assert.Equal(t, []int{1, 1, 2, 0}, []int{web.Replicas(), api.Replicas(), db.Replicas(), frozen.Replicas()})
}

func TestWithEveryWatchStalledAnIdledServiceStillWakesToItsRecordedCount(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 2, Annotations: cluster.OptIn()}).WaitReady(2)
	proxy := ns.APIProxy()
	activator := ns.StartActivator(cluster.ActivatorOptions{Proxy: proxy})
	proxy.StallWatches(apiproxy.Any)
	web.Idle()

	assert.True(t, web.Via(activator.Listen).Send().Require(t, 200).Held())

	assert.Equal(t, 2, web.Replicas())
	waitNoRecord(t, ns, "web")
	proxy.Restore()
	web.WaitReady(2)
	activator.WaitService(web.Key, "both pods", func(s binary.Service) bool { return s.ReadyEndpoints == 2 })
}

func TestAWakeIsOneCallBeforeTheScaleIsWritten(t *testing.T) {
	ns := newNamespace(t)
	app := cluster.App{Name: "web", Kind: cluster.ReplicaSet, Annotations: map[string]string{
		cluster.IdledAt: "2026-01-01T00:00:00Z", cluster.UnidleTargets: `[{"kind":"ReplicaSet","name":"web","group":"apps","replicas":1}]`,
	}}
	web := ns.Deploy(app)
	ns.Kubectl("wait", "--for=jsonpath={.status.observedGeneration}=1", "replicaset/web")
	proxy := ns.APIProxy()
	activator := ns.StartActivator(cluster.ActivatorOptions{Proxy: proxy})
	aboutIt := func(call apiproxy.Call) bool { return strings.Contains(call.Path, "/web") }

	web.Via(activator.Listen).Send().Require(t, 200)

	first := proxy.Calls(aboutIt)[0]
	assert.True(t, apiproxy.ScaleWrite(first), "the first call is %s %s", first.Method, first.Path)
	assert.Equal(t, 200, first.Status)
}

func TestARecordLeftByAManualScaleUpIsClearedOnceItIsStale(t *testing.T) {
	ns := newNamespace(t)
	left := ns.Deploy(cluster.App{Name: "left", Replicas: 1}).Idle()
	ns.Deploy(cluster.App{Name: "asleep", Replicas: 1}).Idle()
	ns.StartActivator(cluster.ActivatorOptions{})

	began := time.Now()
	left.Scale(1)

	waitNoRecord(t, ns, "left")
	assert.GreaterOrEqual(t, time.Since(began), 30*time.Second)
	assert.NotEmpty(t, ns.Service("asleep").Annotations[cluster.UnidleTargets])
}

func TestARecordThatCannotBeClearedAtOnceIsClearedLater(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1}).Idle()
	web.Shut(podapp.Start)
	proxy := ns.APIProxy()
	activator := ns.StartActivator(cluster.ActivatorOptions{Proxy: proxy})
	proxy.Fail(func(call apiproxy.Call) bool { return call.Method == "PATCH" }, 500, 2)
	proxy.Fail(func(call apiproxy.Call) bool { return call.Method == "POST" && apiproxy.Resource("events")(call) }, 500, 2)

	answer := web.Via(activator.Listen).Start()

	waitNoRecord(t, ns, "web")
	ns.WaitEvent("web", "Woken", "from 0 to 1")
	web.Open(podapp.Start)
	(<-answer).Require(t, 200)
	assert.Len(t, ns.Events("web", "Woken"), 1)
}

func TestACustomKindWakesWhileTheWatchOfWhatItOwnsIsStalled(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Kind: cluster.Widget, Replicas: 1}).WaitReady(1)
	succeed(t, ns, "idle", "web")
	web.WaitPods(0)
	proxy := ns.APIProxy()
	activator := ns.StartActivator(cluster.ActivatorOptions{Proxy: proxy, Scalable: []cluster.Kind{cluster.Widget}})
	proxy.StallWatches(apiproxy.Any)

	web.Via(activator.Listen).Send().Require(t, 200)
}
