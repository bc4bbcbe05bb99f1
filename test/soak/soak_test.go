// Package soak keeps Services under load while everything around them fails,
// and then accounts for every request.
package soak

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/traffic"
	"github.com/http-activator/activator/test/soak/ledger"
)

const (
	serviceCount = 20
	perSecond    = 1000
	// linger is how long a pod serves after SIGTERM.
	linger = time.Second
	// longest ends before a traffic.Load stops by itself.
	longest = 10 * time.Minute
)

var duration = flag.Duration("duration", time.Minute, "how long to go on, up to 10m; every kind of fault happens at least once")

func TestMain(m *testing.M) { cluster.Main(m) }

// service is a workload, and the request that the load sends it.
type service struct {
	*cluster.Workload
	replicas int
	request  traffic.Request
}

// deploy puts every Service behind the shipped HAProxy configuration. For half
// of them the activator is the fallback, and for the rest the only way in.
func deploy(ns *cluster.Namespace, activator string) []*service {
	always := ns.HAProxy(activator, activator)
	services := make([]*service, serviceCount)
	for i := range services {
		s := &service{replicas: 1 + i/2%2}
		s.Workload = ns.Deploy(cluster.App{
			Name: fmt.Sprint("app-", i), Replicas: s.replicas, Annotations: cluster.OptIn(),
			// The response's delay makes it likely that a killed pod has a request.
			Behaviour: podapp.Behaviour{StartDelay: time.Second, ResponseDelay: 30 * time.Millisecond, Linger: linger},
		})
		router := always
		if i%2 == 1 {
			router = ns.HAProxy(s.ClusterIP(), activator)
		}
		s.request = traffic.Request{To: router.Address, Host: s.Host, Method: http.MethodPost, Body: "an order for " + s.Name}
		services[i] = s
	}
	return services
}

func TestEveryRequestIsAccountedFor(t *testing.T) {
	require.LessOrEqual(t, *duration, longest, "-duration")
	ns := cluster.NewNamespace(t)
	ns.KubeProxy()
	replicas := startReplicas(t, ns)
	services := deploy(ns, replicas.address)
	var requests []traffic.Request
	for _, s := range services {
		s.WaitReady(s.replicas)
		requests = append(requests, s.request)
	}

	faults := &faults{t: t, ns: ns, services: services, replicas: replicas, load: traffic.Attack(t, perSecond, requests...), done: map[string]int{}}
	faults.inflictFor(*duration)
	results := faults.load.Stop()
	wakes := replicas.stop()

	deaths := faults.deaths.all()
	verdict := ledger.Audit(exchanges(results, services), deliveries(services), deaths)
	metrics, held := results.Metrics(), countHeld(results)
	t.Logf("faults: %v; %d pods died; %d wakes", faults.done, len(deaths), wakes)
	t.Logf("%d sent in %s (%.0f a second), %d delivered, %d answered by the application, %d of those after a hold",
		verdict.Sent, metrics.Duration.Round(time.Second), metrics.Rate, verdict.Delivered, verdict.Succeeded, held)
	t.Logf("%d errors traced to a dying pod; answers by status: %v; the longest took %s",
		verdict.Traced, metrics.StatusCodes, metrics.Latencies.Max.Round(time.Millisecond))
	for breach, requests := range verdict.Breaches {
		t.Errorf("%s: %d, such as\n%s", breach, len(requests), strings.Join(requests[:min(len(requests), 10)], "\n"))
	}
	assert.Positive(t, held)
	assert.Equal(t, faults.done[idled], wakes, "each idling calls for exactly one wake")
}
