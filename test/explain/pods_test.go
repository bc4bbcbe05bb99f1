package explain_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
)

// expectStuck sends a request to an application that will have no usable pod.
func expectStuck(t *testing.T, ns *cluster.Namespace, app *cluster.Workload, reason, detail string) {
	t.Helper()
	replica := ns.StartActivator(cluster.ActivatorOptions{Args: []string{"--drain-timeout", "0"}})
	answer := app.Via(replica.Listen).Start()
	expectEverywhere(t, ns, replica, app.Name, "WakeStuck", reason, detail)
	assert.Empty(t, answer, "the request keeps waiting")
}

func TestATakenHostPortIsToldInTheSchedulersWords(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	hostPort := func(pod *corev1.PodSpec) { pod.Containers[0].Ports[0].HostPort = 18080 }
	squatter := ns.Deploy(cluster.App{Name: "squatter", Replicas: 1, Pod: hostPort}).WaitReady(1)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn(), Pod: hostPort})
	replica := ns.StartActivator(cluster.ActivatorOptions{})

	const words = "didn't have free ports for the requested pod ports"
	answer := web.Via(replica.Listen).Start()
	expectEverywhere(t, ns, replica, "web", "WakeStuck", "unschedulable", words)

	squatter.Scale(0)
	(<-answer).Require(t, http.StatusOK)
	assert.Empty(t, explain(t, ns, "web").Findings)
	replica.Kill()
	assert.Contains(t, ns.RunActivator("explain", "web").Stdout, words, "the Event outlives the activator")
}

func TestAFailedImagePullIsNamed(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn(), Pod: func(pod *corev1.PodSpec) { pod.Containers[0].Image = "absent" }})
	expectStuck(t, ns, web, "image-pull", "the image absent")
}

func TestACrashLoopIsNamedWithItsExitCode(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn(), Probe: cluster.HTTPProbe(10), Behaviour: podapp.Behaviour{ExitCode: 7}})
	expectStuck(t, ns, web, "crash-loop", "exit code 7")
}

func TestAFailingProbeIsToldInTheKubeletsWords(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn(), Probe: cluster.HTTPProbe(1)})
	web.Shut(podapp.Ready)
	expectStuck(t, ns, web, "probe-failing", "Readiness probe failed")
}

func TestAPodThatHasMissedOnlyItsFirstProbeIsStillWaking(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	app := cluster.App{Name: "web", Replicas: 1, Annotations: cluster.OptIn(), Probe: cluster.HTTPProbe(3600)}
	ns.Workload(app).Shut(podapp.Ready)
	ns.Deploy(app)
	ns.StartActivator(cluster.ActivatorOptions{})
	expect(t, ns, "web", true, "probe-failing", "does not pass")
}

func TestAReadyPodThatTakesNoConnectionIsNamed(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn()})
	web.Shut(podapp.Listen)
	replica := ns.StartActivator(cluster.ActivatorOptions{})
	answer := web.Via(replica.Listen).Start()

	event := ns.WaitEvent("web", "WakeStuck", "pod-unreachable: ")
	assert.Equal(t, event.Message, replica.Service(web.Key).Reason)
	expect(t, ns, "web", true, "pod-unreachable", "takes no connection")
	web.Open(podapp.Listen)
	(<-answer).Require(t, http.StatusOK)
}

// No one of these requests is held for long, and the cause must be found all the same.
func TestACauseIsFoundWhenOnlyBrowsersOnTheWaitingPageAsk(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn("waiting-page-after", "200ms"), Pod: func(pod *corev1.PodSpec) {
		pod.Containers[0].Image = "absent"
	}})
	replica := ns.StartActivator(cluster.ActivatorOptions{})
	navigation := web.Via(replica.Listen)
	navigation.Header = http.Header{"Sec-Fetch-Mode": {"navigate"}}

	testenv.Until(t, "the cause", func() bool {
		assert.NotContains(t, navigation.Send().Require(t, http.StatusServiceUnavailable).Body, "absent")
		return strings.HasPrefix(replica.Service(web.Key).Reason, "image-pull: ")
	})
	ns.WaitEvent("web", "WakeStuck", "the image absent")
}

func TestAClosedReadinessGateIsNamed(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn(), Pod: func(pod *corev1.PodSpec) {
		pod.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/registered"}}
	}})
	expectStuck(t, ns, web, "readiness-gate", "example.com/registered")
}

func TestAnExceededQuotaIsNamed(t *testing.T) {
	t.Parallel()
	for _, kind := range []cluster.Kind{cluster.Deployment, cluster.StatefulSet} {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			ns := cluster.NewNamespace(t)
			ns.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {pods: "0"}}}`)
			testenv.UntilEqual(t, "the quota's use", "0", func() string { return ns.Kubectl("get", "quota/tight", "-o", "jsonpath={.status.used.pods}") })
			web := ns.Deploy(cluster.App{Name: "web", Kind: kind, Annotations: cluster.OptIn()})
			expectStuck(t, ns, web, "quota-exceeded", "exceeded quota: tight")
		})
	}
}

func TestAPodThatAdmissionRefusesIsNamed(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn()})
	expectStuck(t, ns, web, "pod-rejected", "Deployment.apps/web cannot create a pod: violates PodSecurity")
}

func TestATargetPortThatThePodsLackIsAPortMismatch(t *testing.T) {
	t.Parallel()
	for _, port := range []intstr.IntOrString{intstr.FromString("typo"), intstr.FromInt32(9999)} {
		t.Run(port.String(), func(t *testing.T) {
			t.Parallel()
			ns := cluster.NewNamespace(t)
			app := cluster.App{Name: "web", Annotations: cluster.OptIn()}
			service := ns.NewService(app)
			service.Spec.Ports[0].TargetPort = port
			ns.Create(ns.NewWorkload(app), service, ns.NewIngress("web"))
			detail := "targetPort is " + port.String()
			expect(t, ns, "web", false, "port-mismatch", detail)
			expectStuck(t, ns, ns.Workload(app), "port-mismatch", detail)
		})
	}
}

func TestASelectorThatMissesTheTargetsPodsIsNamed(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	app := cluster.App{Name: "web", Annotations: cluster.OptIn("target", "deployment/web")}
	service := ns.NewService(app)
	service.Spec.Selector = map[string]string{"app": "typo"}
	ns.Create(ns.NewWorkload(app), service, ns.NewIngress("web"))
	expectStuck(t, ns, ns.Workload(app), "selector-mismatch", "app=typo")
}
