package idling

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/apiproxy"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
)

func TestIdleAndWakeWorkForEveryScalableKind(t *testing.T) {
	ns := newNamespace(t)
	for _, kind := range []cluster.Kind{
		cluster.Deployment, cluster.StatefulSet, cluster.ReplicaSet, cluster.ReplicationController, cluster.DeploymentConfig, cluster.Widget,
	} {
		name := strings.ToLower(kind.Name)
		app := ns.Deploy(cluster.App{Name: name, Kind: kind, Replicas: 2}).WaitReady(2)

		assert.Contains(t, succeed(t, ns, "idle", name), "/"+name+" from 2 to 0")
		assert.Zero(t, app.Replicas(), name)
		group := ""
		if kind.Group != "" {
			group = fmt.Sprintf(`"group":%q,`, kind.Group)
		}
		record := ns.Service(name).Annotations
		assert.Equal(t, fmt.Sprintf(`[{"kind":%q,"name":%q,%s"replicas":2}]`, kind.Name, name, group), record[cluster.UnidleTargets])
		app.WaitPods(0)

		assert.Contains(t, succeed(t, ns, "idle", name), "already idle")
		assert.Equal(t, record, ns.Service(name).Annotations, "a second idle keeps the recorded count")

		assert.Contains(t, succeed(t, ns, "wake", "--wait", name), "/"+name+" from 0 to 2")
		assert.Equal(t, 2, app.Replicas(), name)
		assert.NotEmpty(t, app.ReadyPods(), name)
		assert.Empty(t, ns.Service(name).Annotations, name)
		assert.Contains(t, succeed(t, ns, "wake", name), "already awake")
		assert.Len(t, ns.Events(name, "Idled"), 1, name)
		assert.Len(t, ns.Events(name, "Woken"), 1, name)
	}
}

func TestIdleWritesWhatOcWritesOnEveryServiceOfTheWorkload(t *testing.T) {
	ns := newNamespace(t)
	app := cluster.App{Name: "web", Replicas: 2}
	web := ns.Deploy(app)
	addSibling(ns, app, "admin")
	ns.Deploy(cluster.App{Name: "other"})
	byOC := ns.Service(web.Idle().Name).Annotations[cluster.UnidleTargets]
	succeed(t, ns, "wake", "--wait", "admin")
	require.Empty(t, ns.Service("web").Annotations, "waking a sibling clears the record")

	assert.Contains(t, succeed(t, ns, "idle", "svc/web"), "the same record is on: admin")

	for _, name := range []string{"web", "admin"} {
		annotations := ns.Service(name).Annotations
		assert.Equal(t, byOC, annotations[cluster.UnidleTargets], name)
		_, err := time.Parse(time.RFC3339, annotations[cluster.IdledAt])
		assert.NoError(t, err, name)
	}
	assert.Empty(t, ns.Service("other").Annotations)

	web.WaitPods(0)
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	web.Via(activator.Listen).Send().Require(t, 200)
	assert.Equal(t, 2, web.Replicas())
	waitNoRecord(t, ns, "web")
	waitNoRecord(t, ns, "admin")
}

func TestDryRunWritesNothing(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1}).WaitReady(1)
	version := ns.Service("web").ResourceVersion

	assert.Contains(t, succeed(t, ns, "idle", "--dry-run", "web"), "Deployment.apps/web from 1 to 0 (dry run)")
	assert.Equal(t, 1, web.Replicas())
	assert.Equal(t, version, ns.Service("web").ResourceVersion)
	assert.Empty(t, ns.Events("web", "Idled"))

	succeed(t, ns, "idle", "web")
	version = ns.Service("web").ResourceVersion
	assert.Contains(t, succeed(t, ns, "wake", "--dry-run", "--wait", "web"), "Deployment.apps/web from 0 to 1 (dry run)")
	assert.Zero(t, web.Replicas())
	assert.Equal(t, version, ns.Service("web").ResourceVersion)
	assert.Empty(t, ns.Events("web", "Woken"))

	addSibling(ns, cluster.App{Name: "web"}, "admin")
	dry := succeed(t, ns, "wake", "--dry-run", "web", "admin")
	assert.Equal(t, succeed(t, ns, "wake", "web", "admin"), strings.ReplaceAll(dry, " (dry run)", ""))
}

func TestDryRunFailsJustAsTheRealRunDoes(t *testing.T) {
	ns := newNamespace(t)
	widget := ns.Deploy(cluster.App{Name: "widget", Kind: cluster.Widget, Replicas: 1}).WaitReady(1)
	ns.Deploy(cluster.App{Name: "gadget", Kind: cluster.Gadget, Annotations: cluster.OptIn("target", "gadget.example.com/gadget")})
	ns.Deploy(cluster.App{Name: "out", Replicas: 1, Annotations: map[string]string{"http-activator/enabled": "false"}})
	ns.Create(ns.NewService(cluster.App{Name: "bare"}))
	limited := ns.ActivatorKubeconfig(cluster.ActivatorOptions{})

	for name, cause := range map[string]string{
		"widget": "no permission to scale Widget.example.com/widget",
		"gadget": "no /scale",
		"out":    "opts out",
		"bare":   "no workload",
		"absent": "no such Service",
	} {
		dry := fail(t, ns, "idle", "--kubeconfig", limited, "--dry-run", name)
		assert.Contains(t, dry, cause)
		assert.Equal(t, dry, fail(t, ns, "idle", "--kubeconfig", limited, name))
	}
	assert.Equal(t, 1, widget.Replicas())
	assert.Empty(t, ns.Service("widget").Annotations)
}

func TestOneBadNameDoesNotStopTheOthers(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1})
	assert.Contains(t, fail(t, ns, "idle", "absent", "web"), "/absent: there is no such Service")
	assert.Zero(t, web.Replicas())
}

// afterRecords calls run once `idle` has tried and then written so many records.
func afterRecords(proxy *apiproxy.Proxy, records int, run func()) {
	recordWrite := func(call apiproxy.Call) bool { return call.Method == "PATCH" }
	for range 2*records - 1 {
		proxy.AfterNext(recordWrite, func() {})
	}
	proxy.AfterNext(recordWrite, run)
}

func TestEachServiceIsReportedByWhatBecameOfIt(t *testing.T) {
	ns := newNamespace(t)
	locked, late := ns.Deploy(cluster.App{Name: "locked", Replicas: 1}), ns.Deploy(cluster.App{Name: "late", Replicas: 1})
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1}).WaitReady(1)
	ns.Deploy(cluster.App{Name: "stopped"})
	proxy := ns.APIProxy()
	kubeconfig := ns.ActivatorKubeconfig(cluster.ActivatorOptions{Proxy: proxy})
	writeOf := func(suffix string) apiproxy.Match {
		return func(call apiproxy.Call) bool { return call.Method != "GET" && strings.HasSuffix(call.Path, suffix) }
	}
	proxy.Fail(writeOf("/services/locked"), 403, 1)
	afterRecords(proxy, 2, func() { proxy.Fail(writeOf("/late/scale"), 403, 1) })

	result := ns.RunActivator("idle", "--kubeconfig", kubeconfig, "locked", "late", "web", "svc/web", "stopped")

	assert.Equal(t, 1, result.ExitCode)
	assert.Equal(t, web.Key+" idled: Deployment.apps/web from 1 to 0\n"+
		ns.Key("stopped")+" already idle\n  no request will wake it: it has no idle record, and is not opted in\n", result.Stdout)
	assert.Regexp(t, "^.*/locked: forbidden: no permission to write the idle record.*\n.*/late: forbidden: no permission to scale.*\n$", result.Stderr)
	assert.Equal(t, []int{1, 1, 0}, []int{locked.Replicas(), late.Replicas(), web.Replicas()})
	assert.Empty(t, ns.Service("late").Annotations)
	assert.NotEmpty(t, ns.Service("web").Annotations[cluster.UnidleTargets])
	assert.Len(t, ns.Events("web", "Idled"), 1)
}

func TestARefusedScaleDownTakesTheRecordBack(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1}).WaitReady(1)
	proxy := ns.APIProxy()
	kubeconfig := ns.ActivatorKubeconfig(cluster.ActivatorOptions{Proxy: proxy})
	afterRecords(proxy, 1, func() { proxy.Fail(apiproxy.ScaleWrite, 403, 1) })

	assert.Contains(t, fail(t, ns, "idle", "--kubeconfig", kubeconfig, "web"), "no permission to scale")

	assert.Equal(t, 1, web.Replicas())
	assert.Empty(t, ns.Service("web").Annotations)
}

func TestARecordThatIsClearedBeforeTheScaleDownIsWrittenAgain(t *testing.T) {
	ns := newNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 2})
	proxy := ns.APIProxy()
	kubeconfig := ns.ActivatorKubeconfig(cluster.ActivatorOptions{Proxy: proxy})
	afterRecords(proxy, 1, func() { ns.Kubectl("annotate", "service", "web", cluster.IdledAt+"-", cluster.UnidleTargets+"-") })

	succeed(t, ns, "idle", "--kubeconfig", kubeconfig, "web")

	assert.Zero(t, web.Replicas())
	assert.Contains(t, ns.Service("web").Annotations[cluster.UnidleTargets], `"replicas":2`)
}

func TestWakeClearsTheMarksThatOcLeavesOnAWorkload(t *testing.T) {
	ns := newNamespace(t)
	ns.Deploy(cluster.App{Name: "web", Kind: cluster.ReplicationController, Replicas: 1}).Idle()
	marks := func() string { return ns.Kubectl("get", "rc", "web", "-o", "jsonpath={.metadata.annotations}") }
	require.Contains(t, marks(), "previous-scale")

	succeed(t, ns, "wake", "web")

	assert.NotContains(t, marks(), "idling.alpha.openshift.io")
}

func TestWaitingForAWakeThatNeverEndsFails(t *testing.T) {
	ns := newNamespace(t)
	ns.Workload(cluster.App{Name: "web"}).Shut(podapp.Start)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn("replicas", "2")})

	assert.Contains(t, fail(t, ns, "wake", "--wait", "--timeout", "500ms", "web"), "no pod is ready in time")
	assert.Equal(t, 2, web.Replicas())
}

func TestAWakeThatUsesUpTheTimeDoesNotFailTheNext(t *testing.T) {
	ns := newNamespace(t)
	ns.Workload(cluster.App{Name: "stuck"}).Shut(podapp.Start)
	ns.Deploy(cluster.App{Name: "stuck"})
	web := ns.Deploy(cluster.App{Name: "web"})
	proxy := ns.APIProxy()
	kubeconfig := ns.ActivatorKubeconfig(cluster.ActivatorOptions{Proxy: proxy})
	proxy.BeforeNext(apiproxy.Resource("pods"), func() { web.WaitReady(1) })

	result := ns.RunActivator("wake", "--kubeconfig", kubeconfig, "--wait", "--timeout", "1ms", "stuck", "web")

	assert.Contains(t, result.Stderr, "/stuck: no pod is ready in time")
	assert.Contains(t, result.Stdout, web.Key+" ready")
}

func TestCommandsNameAnUnreachableServer(t *testing.T) {
	ns := newNamespace(t)
	proxy := ns.APIProxy()
	kubeconfig := ns.ActivatorKubeconfig(cluster.ActivatorOptions{Proxy: proxy})
	proxy.DropOut()
	assert.Contains(t, fail(t, ns, "idle", "--kubeconfig", kubeconfig, "web"), "cannot reach the Kubernetes API server at "+proxy.URL)
}
