package soak

import (
	"fmt"
	"net/http"
	"time"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/traffic"
)

const (
	serviceCount = 20
	// linger is how long a pod serves after SIGTERM.
	linger = time.Second
)

// The impatient Service's settings follow from the load.
var (
	// gap is the mean time between its requests at one of the two replicas.
	gap = 2 * serviceCount * time.Second / time.Duration(perSecond)
	// A shortHold brings a few more than fewHeld, so both limits are reached.
	fewHeld, shortHold = "10", 12 * gap
	// slowResponse, with one replay at a time, drains the queue more slowly than
	// it fills. So for seconds after a pod returns, the request that is next to
	// be released is also about to expire.
	slowResponse = 5 * gap / 2
)

// service is a workload, and the request that the load sends it.
type service struct {
	*cluster.Workload
	replicas          int
	direct, impatient bool
	request           traffic.Request
}

// deploy puts every Service behind the shipped HAProxy configuration. For half
// of them the activator is the fallback, and for the rest the only way in. The
// first is the impatient one.
func deploy(ns *cluster.Namespace, activator string) []*service {
	always := ns.HAProxy(activator, activator)
	services := make([]*service, serviceCount)
	for i := range services {
		s := &service{replicas: 1 + i/2%2, direct: i%2 == 1, impatient: i == 0}
		app := cluster.App{
			Name: fmt.Sprint("app-", i), Replicas: s.replicas, Annotations: cluster.OptIn(),
			// The response's delay makes it likely that a killed pod has a request.
			Behaviour: podapp.Behaviour{StartDelay: time.Second, ResponseDelay: 30 * time.Millisecond, Linger: linger},
		}
		if s.impatient {
			app.Annotations = cluster.OptIn("hold-timeout", shortHold.String(), "max-held", fewHeld, "replay-concurrency", "1")
			app.Behaviour.ResponseDelay = slowResponse
		}
		s.Workload = ns.Deploy(app)
		router := always
		if s.direct {
			router = ns.HAProxy(s.ClusterIP(), activator)
		}
		s.request = traffic.Request{
			To: router.Address, Host: s.Host, Method: http.MethodPost, Body: "an order for " + s.Name,
			// A kept connection could be reused just as HAProxy times it out.
			Header: http.Header{"Connection": {"close"}},
		}
		services[i] = s
	}
	return services
}
