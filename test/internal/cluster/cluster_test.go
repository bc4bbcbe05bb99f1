package cluster_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/http-activator/activator/test/internal/apiproxy"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/process"
	"github.com/http-activator/activator/test/internal/testenv"
)

func TestMain(m *testing.M) { cluster.Main(m) }

func TestRoutersReachAPodAndItsLedgerOutlivesIt(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1}).WaitReady(1)
	ns.KubeProxy()
	for _, address := range []string{web.ClusterIP(), ns.HAProxy(web.ClusterIP(), "127.0.0.1:1").Address, ns.Traefik().Address} {
		testenv.UntilEqual(t, "the answer through "+address, "hello from web\n", func() string { return web.Via(address).Send().Body })
	}
	web.Idle()
	assert.Len(t, web.Ledger(), 3)
}

func TestCustomKindsGetPods(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	ns.Deploy(cluster.App{Name: "widget", Kind: cluster.Widget, Replicas: 2}).WaitReady(2)
	config := ns.Deploy(cluster.App{Name: "config", Kind: cluster.DeploymentConfig, Replicas: 1}).Idle()
	assert.Zero(t, config.Replicas())
}

func TestReadinessFollowsTheProbe(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1, Probe: cluster.HTTPProbe(1), Pod: func(pod *corev1.PodSpec) {
		pod.Containers[0].StartupProbe = cluster.HTTPProbe(1)
	}}).WaitReady(1)
	web.Shut(podapp.Ready)
	web.WaitReady(0)
	web.Via(web.Pods()[0].Status.PodIP+":8080").Send().Require(t, http.StatusOK)
	web.Open(podapp.Ready)
	web.WaitReady(1)
}

func TestPodsThatCannotRunSayWhy(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	ns.Deploy(cluster.App{Name: "crash", Replicas: 1, Behaviour: podapp.Behaviour{ExitCode: 3}})
	ns.Deploy(cluster.App{Name: "image", Replicas: 1, Pod: func(pod *corev1.PodSpec) { pod.Containers[0].Image = "absent" }})
	ns.Deploy(cluster.App{Name: "port", Replicas: 2, Pod: func(pod *corev1.PodSpec) { pod.Containers[0].Ports[0].HostPort = 8080 }})
	for _, cause := range []string{"CrashLoopBackOff", "ImagePullBackOff", "didn't have free ports"} {
		testenv.Until(t, cause, func() bool { return strings.Contains(ns.Kubectl("get", "pods", "-o", "json"), cause) })
	}
}

func TestProxyInjectsFaultsAndKeepsTheCallersRights(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	proxy := ns.APIProxy()
	kubeconfig := ns.ActivatorKubeconfig(cluster.ActivatorOptions{Proxy: proxy, Scalable: []cluster.Kind{cluster.Widget}})
	get := func(resource string) process.Result {
		return process.Run(t, ns.Command("kubectl", "--kubeconfig", kubeconfig, "get", "--raw", "/api/v1/namespaces/"+ns.Name+"/"+resource))
	}
	proxy.Fail(apiproxy.Resource("services"), http.StatusConflict, 1)
	assert.Contains(t, get("services").Stderr, "Conflict")
	assert.Contains(t, get("services").Stdout, "ServiceList")
	assert.Contains(t, get("secrets").Stderr, "Forbidden")
	require.Len(t, proxy.Calls(apiproxy.Resource("services")), 2)
}

func TestPodsRunAgainAfterAnAPIServerRestart(t *testing.T) {
	ns := cluster.NewNamespace(t)
	ns.StopAPIServer()
	_, err := ns.Client.Discovery().ServerVersion()
	require.Error(t, err)
	ns.StartAPIServer()
	ns.Deploy(cluster.App{Name: "web", Replicas: 1}).WaitReady(1)
}
