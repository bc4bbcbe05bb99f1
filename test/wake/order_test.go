package wake

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
)

// orders returns every order of the numbers below count.
func orders(count int) [][]int {
	if count == 0 {
		return [][]int{nil}
	}
	var all [][]int
	for _, shorter := range orders(count - 1) {
		for at := range count {
			all = append(all, slices.Insert(slices.Clone(shorter), at, count-1))
		}
	}
	return all
}

// inEveryOrder makes one application for each order of its objects. The
// activator sees each round of objects before the next is made.
func inEveryOrder(t *testing.T, ns *cluster.Namespace, activator *cluster.Activator, count int, objects func(cluster.App) []runtime.Object) []*cluster.Workload {
	all := orders(count)
	apps := make([]*cluster.Workload, len(all))
	for round := range count {
		for i, order := range all {
			app := cluster.App{Name: fmt.Sprint("order-", i)}
			ns.Create(objects(app)[order[round]])
			apps[i] = ns.Workload(app)
		}
		catchUp(t, ns, activator)
	}
	return apps
}

func TestRouteServiceAndWorkloadMayComeInAnyOrder(t *testing.T) {
	ns := parallel(t)
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	for _, app := range inEveryOrder(t, ns, activator, 3, func(app cluster.App) []runtime.Object {
		app.Annotations = cluster.OptIn()
		return []runtime.Object{ns.NewRoute(app.Name), ns.NewService(app), ns.NewWorkload(app)}
	}) {
		assert.Equal(t, "hello from "+app.Name+"\n", app.Via(activator.Listen).Send().Require(t, http.StatusOK).Body)
		assert.Equal(t, 1, app.Replicas())
	}
}

func handMadeSlice(service string, addresses ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service, discoveryv1.LabelManagedBy: "hand"}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(podapp.Port))}},
	}
	for _, address := range addresses {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
	}
	return slice
}

func runningPodIP(t *testing.T, app *cluster.Workload) (ip string) {
	testenv.Until(t, "a running pod of "+app.Name, func() bool {
		pod := app.WaitPods(1)[0]
		ip = pod.Status.PodIP
		return pod.Status.Phase == "Running"
	})
	return ip
}

func TestHandMadeSlicesMayComeInAnyOrderAndAreLeftAlone(t *testing.T) {
	ns := parallel(t)
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	apps := inEveryOrder(t, ns, activator, 4, func(app cluster.App) []runtime.Object {
		app.Annotations = record(cluster.Deployment, app.Name, 1)
		service := ns.NewService(app)
		service.Spec.Selector = nil
		return []runtime.Object{ns.NewRoute(app.Name), service, ns.NewWorkload(app), handMadeSlice(app.Name)}
	})
	require.Len(t, apps, 24)

	for _, app := range apps {
		answer := app.Via(activator.Listen).Start()
		written, err := ns.Client.DiscoveryV1().EndpointSlices(ns.Name).Update(context.Background(),
			handMadeSlice(app.Name, runningPodIP(t, app)), metav1.UpdateOptions{})
		require.NoError(t, err)
		assert.Equal(t, "hello from "+app.Name+"\n", (<-answer).Require(t, http.StatusOK).Body)

		after := ns.Slices(app.Name)
		require.Len(t, after, 1)
		assert.Equal(t, written.ResourceVersion, after[0].ResourceVersion)
		_, err = ns.Client.CoreV1().Endpoints(ns.Name).Get(context.Background(), app.Name, metav1.GetOptions{})
		assert.True(t, apierrors.IsNotFound(err), "an Endpoints object was made: %v", err)
	}
}

func TestHandMadeEndpointsLoseTheRecordAndKeepTheirAddresses(t *testing.T) {
	ns := parallel(t)
	app := cluster.App{Name: "web"}
	service, web, idle := ns.NewService(app), ns.Workload(app), record(cluster.Deployment, "web", 1)
	service.Spec.Selector = nil
	ns.Create(ns.NewWorkload(app), service, ns.NewRoute("web"))
	ns.Apply(`{apiVersion: v1, kind: Endpoints, metadata: {name: web}}`)
	ns.Kubectl("annotate", "endpoints", "web", cluster.IdledAt+"="+idle[cluster.IdledAt], cluster.UnidleTargets+"="+idle[cluster.UnidleTargets])
	activator := ns.StartActivator(cluster.ActivatorOptions{})

	answer := web.Via(activator.Listen).Start()
	ip := runningPodIP(t, web)
	ns.Apply(`{apiVersion: v1, kind: Endpoints, metadata: {name: web}, subsets: [{addresses: [{ip: ` + ip + `}], ports: [{name: http, port: 8080}]}]}`)

	(<-answer).Require(t, http.StatusOK)
	waitRecordGone(t, ns, "web")
	assert.Equal(t, ip, ns.Kubectl("get", "endpoints", "web", "-o", "jsonpath={.subsets[*].addresses[*].ip}"))
}

func TestAnyObjectMayBeDeletedAndMadeAgain(t *testing.T) {
	ns := parallel(t)
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	for i, name := range []string{"route", "service", "workload"} {
		app := cluster.App{Name: name, Annotations: cluster.OptIn()}
		objects := []runtime.Object{ns.NewRoute(name), ns.NewService(app), ns.NewWorkload(app)}
		ns.Create(objects...)
		catchUp(t, ns, activator)
		ns.Delete(objects[i])
		catchUp(t, ns, activator)
		ns.Create(objects[i])
		catchUp(t, ns, activator)
		ns.Workload(app).Via(activator.Listen).Send().Require(t, http.StatusOK)
	}

	// This slice is hand-made, so that no controller brings it back before the test does.
	app := cluster.App{Name: "slice", Replicas: 1, Annotations: cluster.OptIn("target", "deployment/slice")}
	service, web := ns.NewService(app), ns.Workload(app)
	service.Spec.Selector = nil
	ns.Create(ns.NewRoute(app.Name), service, ns.NewWorkload(app))
	slice := handMadeSlice(app.Name, runningPodIP(t, web))
	ns.Create(slice)
	activator.WaitState(web.Key, "active")
	ns.Delete(slice)
	catchUp(t, ns, activator)
	answers := post(web.Via(activator.Listen), 0, 3)
	activator.WaitHeld(web.Key, 3)
	require.Empty(t, ns.Slices(app.Name))
	ns.Create(slice)
	requireDeliveredOnce(t, web, answers)
}

func TestHeldRequestsOutliveTheirServiceBeingMadeAgain(t *testing.T) {
	ns := parallel(t)
	app := cluster.App{Name: "web", Annotations: cluster.OptIn()}
	web := ns.Deploy(app)
	web.Shut(podapp.Start)
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	answers := post(web.Via(activator.Listen), 0, 5)
	activator.WaitHeld(web.Key, 5)

	ns.Delete(ns.NewService(app))
	catchUp(t, ns, activator)
	ns.Create(ns.NewService(app))
	web.Open(podapp.Start)
	requireDeliveredOnce(t, web, answers)
}
