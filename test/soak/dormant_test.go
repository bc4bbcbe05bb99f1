package soak

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/traffic"
	"github.com/http-activator/activator/test/soak/ledger"
)

// dormant is a Service that the load leaves alone, so that it stays idle until
// a fault calls it.
type dormant struct {
	*cluster.Workload
	calls    int
	answered sync.WaitGroup

	mu        sync.Mutex
	exchanges []ledger.Exchange
}

func deployDormant(ns *cluster.Namespace) *dormant {
	return &dormant{Workload: ns.Deploy(cluster.App{Name: "dormant", Replicas: 1, Annotations: cluster.OptIn()})}
}

// call sends a request in the background.
func (d *dormant) call(address string) {
	d.calls++
	e := ledger.Exchange{ID: fmt.Sprint(d.Name, "-", d.calls), Service: d.Name, Body: "an order for " + d.Name, Sent: time.Now()}
	d.answered.Go(func() {
		answer := traffic.Request{To: address, Host: d.Host, Method: http.MethodPost, Path: "/?id=" + e.ID, Body: e.Body}.Send()
		e.Ended, e.Text = time.Now(), answer.String()
		if answer.Err == nil {
			e.Status, e.Reason, e.Pod = answer.Status, reason(answer.Header), answer.Header.Get(podapp.PodHeader)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.exchanges = append(d.exchanges, e)
	})
}
