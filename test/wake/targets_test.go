package wake

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
	"github.com/http-activator/activator/test/internal/traffic"
)

func TestEachOfSeveralTargetsGetsItsOwnCountBack(t *testing.T) {
	ns := parallel(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 2})
	second := ns.NewWorkload(cluster.App{Name: "web", Replicas: 3, Behaviour: podapp.Behaviour{Body: "canary\n"}})
	second.SetName("canary")
	ns.Create(second)
	canary := ns.Workload(cluster.App{Name: "canary"})
	web.WaitReady(5).WaitEndpoints(5)
	ns.OC("idle", "web")
	web.WaitPods(0)
	web.WaitReady(0)
	activator := ns.StartActivator(cluster.ActivatorOptions{})

	web.Via(activator.Listen).Send().Require(t, http.StatusOK)
	web.WaitReady(5)
	assert.Equal(t, 2, web.Replicas())
	assert.Equal(t, 3, canary.Replicas())
	waitWakes(t, activator, web, 1)
}

func TestEveryScalableKindIsWoken(t *testing.T) {
	ns := parallel(t)
	withoutGroup := func(kind cluster.Kind) cluster.Kind { return cluster.Kind{Name: kind.Name} }
	apps := []cluster.App{
		{Name: "set", Kind: cluster.StatefulSet, Annotations: record(cluster.StatefulSet, "set", 2)},
		{Name: "replicas", Kind: cluster.ReplicaSet, Annotations: record(cluster.ReplicaSet, "replicas", 2)},
		{Name: "widget", Kind: cluster.Widget, Annotations: record(cluster.Widget, "widget", 2)},
		{Name: "config", Kind: cluster.DeploymentConfig, Annotations: record(cluster.DeploymentConfig, "config", 2)},
		{Name: "old-config", Kind: cluster.DeploymentConfig, Annotations: record(withoutGroup(cluster.DeploymentConfig), "old-config", 2)},
		{Name: "old-deployment", Annotations: record(withoutGroup(cluster.Deployment), "old-deployment", 2)},
		{Name: "named-widget", Kind: cluster.Widget, Annotations: cluster.OptIn("target", "widget.example.com/named-widget", "replicas", "2")},
		{Name: "selected-deployment", Annotations: cluster.OptIn("replicas", "2")},
		{Name: "selected-set", Kind: cluster.StatefulSet, Annotations: cluster.OptIn("replicas", "2")},
		{Name: "selected-controller", Kind: cluster.ReplicationController, Annotations: cluster.OptIn("replicas", "2")},
		{Name: "selected-config", Kind: cluster.DeploymentConfig, Annotations: cluster.OptIn("replicas", "2")},
	}
	for _, app := range apps {
		ns.Deploy(app)
	}
	activator := ns.StartActivator(cluster.ActivatorOptions{Scalable: []cluster.Kind{cluster.Widget}})

	for _, app := range apps {
		workload := ns.Workload(app)
		answer := workload.Via(activator.Listen).Send()
		assert.Equal(t, "hello from "+app.Name+"\n", answer.Body, "%s: %s", app.Name, answer)
		assert.Equal(t, 2, workload.Replicas(), app.Name)
	}
}

func TestTargetThatCannotBeScaledIsRefusedAndNamed(t *testing.T) {
	ns := parallel(t)
	cases := []struct {
		app    cluster.App
		target string
	}{
		{cluster.App{Name: "no-scale", Kind: cluster.Gadget, Annotations: record(cluster.Gadget, "no-scale", 1)}, "Gadget"},
		{cluster.App{Name: "no-permission", Kind: cluster.Widget, Annotations: record(cluster.Widget, "no-permission", 1)}, "Widget"},
		{cluster.App{Name: "no-target", Annotations: record(cluster.Deployment, "long-gone", 1)}, "long-gone"},
	}
	for _, c := range cases {
		ns.Deploy(c.app)
	}
	activator := ns.StartActivator(cluster.ActivatorOptions{Scalable: []cluster.Kind{cluster.Gadget}})

	reasons := map[string]bool{}
	for _, c := range cases {
		workload := ns.Workload(c.app)
		// A request that waited out its hold would get a 504.
		answer := workload.Via(activator.Listen).Send().Require(t, http.StatusServiceUnavailable)
		assert.NotEmpty(t, answer.Header.Get("Retry-After"))
		assert.NotContains(t, answer.Body, c.target, "a client must learn no names")
		reasons[answer.Body] = true

		activator.WaitService(workload.Key, "to name "+c.target, func(s binary.Service) bool { return strings.Contains(s.Reason+s.Detail, c.target) })
		assert.Equal(t, "Warning", ns.WaitEvent(c.app.Name, "WakeFailed", c.target).Type)
		assert.Zero(t, workload.Replicas())
		assert.Contains(t, ns.Service(c.app.Name).Annotations, cluster.UnidleTargets)
	}
	assert.Len(t, reasons, len(cases), "each cause has a reason of its own")
}

func TestOnlyServedServicesAreProxiedToOrScaled(t *testing.T) {
	ns := parallel(t)
	optedOut := record(cluster.Deployment, "opted-out", 1)
	optedOut["http-activator/enabled"] = "false"
	workloads := map[*cluster.Workload]int{
		ns.Deploy(cluster.App{Name: "running", Replicas: 1}).WaitReady(1): 1,
		ns.Deploy(cluster.App{Name: "stopped"}):                           0,
		ns.Deploy(cluster.App{Name: "opted-out", Annotations: optedOut}):  0,
	}
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	for workload := range workloads {
		workload.Via(activator.Listen).Send().Require(t, http.StatusNotFound)
	}
	catchUp(t, ns, activator)
	for workload, replicas := range workloads {
		assert.Equal(t, replicas, workload.Replicas(), workload.Name)
		assert.Empty(t, workload.Ledger(), workload.Name)
	}
}

func TestWokenServiceIsForwardedToButNotWokenAgainWithoutARecord(t *testing.T) {
	ns := parallel(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1}).Idle()
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	assert.True(t, web.Via(activator.Listen).Send().Require(t, http.StatusOK).Held())
	waitRecordGone(t, ns, "web")
	assert.False(t, web.Via(activator.Listen).Send().Require(t, http.StatusOK).Held())

	web.Scale(0)
	web.WaitPods(0)
	catchUp(t, ns, activator)
	web.Via(activator.Listen).Send().Require(t, http.StatusNotFound)
	assert.Zero(t, web.Replicas())
}

// Not parallel: a cluster-wide activator would serve other tests' Services.
func TestNamespaceOptsItsServicesInUnderEitherScope(t *testing.T) {
	for name, options := range map[string]cluster.ActivatorOptions{"cluster": {ClusterWide: true}, "confined": {}} {
		t.Run(name, func(t *testing.T) {
			ns := cluster.NewNamespace(t)
			web := ns.Deploy(cluster.App{Name: "web"})
			ns.Kubectl("annotate", "namespace", ns.Name, "http-activator/enabled=true")
			activator := ns.StartActivator(options)

			web.Via(activator.Listen).Send().Require(t, http.StatusOK)
			ns.WaitEvent("web", "Woken", "")
			assert.NotRegexp(t, cluster.Denied, activator.Output(), "the chart's roles lack something")
		})
	}
}

func TestConfinedActivatorServesOnlyItsNamespaces(t *testing.T) {
	home := parallel(t)
	served, other := cluster.NewNamespace(t), cluster.NewNamespace(t)
	inside := served.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn()})
	outside := other.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn()})
	activator := home.StartActivator(cluster.ActivatorOptions{AlsoServe: []string{served.Name}})

	outside.Via(activator.Listen).Send().Require(t, http.StatusNotFound)
	inside.Via(activator.Listen).Send().Require(t, http.StatusOK)
	assert.Zero(t, outside.Replicas())
}

func TestHostStaysWithItsOldestClaimUntilThatGoes(t *testing.T) {
	// Claims of the same second go by name, so the owner has the lesser one.
	owner, rival := parallel(t), cluster.NewNamespace(t)
	if rival.Name < owner.Name {
		owner, rival = rival, owner
	}
	owned := owner.Deploy(cluster.App{Name: "shop", Annotations: cluster.OptIn()})
	copied := rival.Deploy(cluster.App{Name: "copy", Annotations: cluster.OptIn()})
	claim := rival.NewRoute("copy")
	maps.Copy(claim.Object["spec"].(map[string]any), map[string]any{"host": owned.Host, "path": "/login"})
	rival.Create(claim)
	activator := owner.StartActivator(cluster.ActivatorOptions{AlsoServe: []string{rival.Name}})

	login := traffic.Request{To: activator.Listen, Host: owned.Host, Path: "/login"}
	assert.Equal(t, "hello from shop\n", login.Send().Body)
	assert.Zero(t, copied.Replicas())

	owner.Delete(owner.NewIngress("shop"))
	testenv.UntilEqual(t, "the answer", "hello from copy\n", func() string { return login.Send().Body })
}
