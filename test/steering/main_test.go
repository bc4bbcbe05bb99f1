// Package steering_test proves on a real control plane that routers reach the
// activator while a Service has no ready pod, and only then.
package steering_test

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
	"github.com/http-activator/activator/test/internal/traffic"
)

func TestMain(m *testing.M) { cluster.Main(m) }

const (
	managedBy = "http-activator"
	// connectPatience gives up on a cluster IP that kube-proxy has yet to learn of.
	connectPatience = time.Second
)

var steer = cluster.ActivatorOptions{Steer: true}

func steerWith(args ...string) cluster.ActivatorOptions {
	return cluster.ActivatorOptions{Steer: true, Args: args}
}

// asleep deploys an opted-in application with no pod.
func asleep(ns *cluster.Namespace, name string) *cluster.Workload {
	return ns.Deploy(cluster.App{Name: name, Annotations: cluster.OptIn()})
}

// tlsService is a second Service on an application's pods, for their TLS port.
func tlsService(ns *cluster.Namespace, app cluster.App, name string, port int32) *corev1.Service {
	service := ns.NewService(app)
	service.Name = name
	service.Spec.Ports = []corev1.ServicePort{{Name: "https", Port: port, TargetPort: intstr.FromInt32(podapp.TLSPort)}}
	return service
}

func ourSlices(ns *cluster.Namespace, service string) []discoveryv1.EndpointSlice {
	return slices.DeleteFunc(ns.Slices(service), func(slice discoveryv1.EndpointSlice) bool {
		return slice.Labels[discoveryv1.LabelManagedBy] != managedBy
	})
}

func listedIn(slice discoveryv1.EndpointSlice) (addresses []string) {
	for _, endpoint := range slice.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	slices.Sort(addresses)
	return addresses
}

// waitListed waits until a Service has one slice of ours, with exactly these replicas.
func waitListed(t *testing.T, ns *cluster.Namespace, service string, replicas ...*cluster.Activator) (slice discoveryv1.EndpointSlice) {
	t.Helper()
	var want []string
	for _, replica := range replicas {
		want = append(want, replica.IP)
	}
	slices.Sort(want)
	testenv.Eventually(t, fmt.Sprintf("our slice of %s to list %v", service, want), func() error {
		ours := ourSlices(ns, service)
		if len(ours) != 1 {
			return fmt.Errorf("there are %d slices", len(ours))
		}
		if slice = ours[0]; !slices.Equal(listedIn(slice), want) {
			return fmt.Errorf("it lists %v", listedIn(slice))
		}
		return nil
	})
	return slice
}

func waitNoSlice(t *testing.T, ns *cluster.Namespace, service string) {
	t.Helper()
	testenv.UntilEqual(t, "the number of our slices of "+service, 0, func() int { return len(ourSlices(ns, service)) })
}

// steeredAddress is where a router that reads the slice would send to.
func steeredAddress(slice discoveryv1.EndpointSlice) string {
	return net.JoinHostPort(listedIn(slice)[0], fmt.Sprint(*slice.Ports[0].Port))
}

// probePath is answered by the activator for an idle Service, and wakes nothing.
// It shows when a router has followed a slice.
const (
	probePath   = "/probe"
	probeStatus = http.StatusTeapot
)

var probeRule = map[string]string{"http-activator/no-wake": `[{"path":"/probe","status":418}]`}

// waitSteady waits for a run of successes, since a router may for a moment have
// both us and pods that are gone.
func waitSteady(t *testing.T, what string, check func() error) {
	t.Helper()
	testenv.Eventually(t, what, func() error {
		for range 40 {
			if err := check(); err != nil {
				return err
			}
		}
		return nil
	})
}

func waitRoutedToUs(t *testing.T, request traffic.Request) {
	t.Helper()
	request.Path = probePath
	waitSteady(t, "the probe's status", func() error {
		if answer := request.Send(); answer.Status != probeStatus {
			return fmt.Errorf("the answer is %s", answer)
		}
		return nil
	})
}

// waitConnectable waits for kube-proxy, which refuses a Service with no endpoint.
func waitConnectable(t *testing.T, address string) {
	t.Helper()
	waitSteady(t, "a connection to "+address, func() error {
		connection, err := net.DialTimeout("tcp", address, connectPatience)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

func requireAsleep(t *testing.T, app *cluster.Workload, replica *cluster.Activator) {
	t.Helper()
	require.Equal(t, "idle", replica.Service(app.Key).State)
	require.Zero(t, app.Replicas())
}
