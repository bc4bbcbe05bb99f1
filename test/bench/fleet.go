package main

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
)

// inParallel runs do for each index, so many at a time.
func inParallel(t testenv.T, count, atOnce int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	require.NoError(t, group.Wait())
}

func appName(i int) string { return fmt.Sprint("app-", i) }

func idleRecord(name string) map[string]string {
	return map[string]string{
		cluster.IdledAt:       time.Now().UTC().Format(time.RFC3339),
		cluster.UnidleTargets: fmt.Sprintf(`[{"kind":"Deployment","name":%q,"group":"apps","replicas":1}]`, name),
	}
}

// createIdled makes idled Services, each with an Ingress and a Deployment. The
// Deployments are paused: waking one starts no pod to compete for the cores.
func createIdled(t testenv.T, ns *cluster.Namespace, count int) {
	inParallel(t, count, 16, func(i int) error {
		app := cluster.App{Name: appName(i), Annotations: idleRecord(appName(i))}
		workload := ns.NewWorkload(app)
		err := unstructured.SetNestedField(workload.Object, true, "spec", "paused")
		ns.Create(workload, ns.NewService(app), ns.NewIngress(app.Name))
		return err
	})
}

// handMade is an opted-in Service whose endpoint is a backend of the benchmark's.
type handMade struct {
	ns            *cluster.Namespace
	name, address string
	slice         *discoveryv1.EndpointSlice
}

func createHandMade(t testenv.T, ns *cluster.Namespace) *handMade {
	app := cluster.App{Name: "hand-made", Replicas: 1, Annotations: cluster.OptIn("target", "Deployment/hand-made")}
	workload, service, ip := ns.NewWorkload(app), ns.NewService(app), ns.NewIP()
	require.NoError(t, unstructured.SetNestedField(workload.Object, true, "spec", "paused"))
	service.Spec.Selector = nil
	ns.Create(workload, service, ns.NewIngress(app.Name))
	slice, err := ns.Client.DiscoveryV1().EndpointSlices(ns.Name).Create(context.Background(), &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: app.Name, Labels: map[string]string{discoveryv1.LabelServiceName: app.Name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(podapp.Port)), Protocol: new(corev1.ProtocolTCP)}},
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{ip}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	return &handMade{ns: ns, name: app.Name, address: fmt.Sprint(ip, ":", podapp.Port), slice: slice}
}

func (h *handMade) setReady(t testenv.T, ready bool) {
	h.slice.Endpoints[0].Conditions.Ready = &ready
	var err error
	h.slice, err = h.ns.Client.DiscoveryV1().EndpointSlices(h.ns.Name).Update(context.Background(), h.slice, metav1.UpdateOptions{})
	require.NoError(t, err)
}

var quietWait = flag.Duration("quiet-wait", 3*time.Minute, "the longest wait for the control plane to settle between steps")

// awaitQuiet waits until the machine is all but idle, so that the control plane's
// catching up with one step is not charged to the next.
func awaitQuiet(t testenv.T) {
	const window, quietShare = 500 * time.Millisecond, 0.85
	idle := func() float64 { return number(t, readFile(t, "/proc/uptime"), ` ([\d.]+)`) }
	for giveUp := time.Now().Add(*quietWait); time.Now().Before(giveUp); {
		before := idle()
		time.Sleep(window)
		if idle()-before > quietShare*window.Seconds()*float64(runtime.NumCPU()) {
			return
		}
	}
	t.Logf("the machine is busy with something else; what follows is measured under that load")
}
