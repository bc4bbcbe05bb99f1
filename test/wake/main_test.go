// Package wake tests holding, waking and replaying against a real control plane.
package wake

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
	"github.com/http-activator/activator/test/internal/traffic"
)

func TestMain(m *testing.M) { cluster.Main(m) }

func parallel(t *testing.T) *cluster.Namespace {
	t.Helper()
	t.Parallel()
	return cluster.NewNamespace(t)
}

// record returns the annotations that `oc idle` writes for one target.
func record(kind cluster.Kind, name string, replicas int) map[string]string {
	group := ""
	if kind.Group != "" {
		group = fmt.Sprintf(`"group":%q,`, kind.Group)
	}
	return map[string]string{
		cluster.IdledAt:       time.Now().UTC().Format(time.RFC3339),
		cluster.UnidleTargets: fmt.Sprintf(`[{"kind":%q,"name":%q,%s"replicas":%d}]`, kind.Name, name, group, replicas),
	}
}

func waitRecordGone(t *testing.T, ns *cluster.Namespace, service string) {
	t.Helper()
	testenv.Until(t, "the idle record to go", func() bool {
		return !strings.Contains(ns.Kubectl("get", "service,endpoints", service, "-o", "json"), "idling.alpha.openshift.io")
	})
}

func waitWakes(t *testing.T, activator *cluster.Activator, app *cluster.Workload, count float64) {
	t.Helper()
	testenv.UntilEqual(t, "the count of wakes", count, func() float64 {
		return activator.Metric("activator_wakes_total", "service="+app.Key)
	})
}

// catchUp returns once the activator has seen every change made so far. Each of
// its watches is in order, so it is enough that a new application works.
func catchUp(t *testing.T, ns *cluster.Namespace, activator *cluster.Activator) {
	t.Helper()
	marker := ns.Deploy(cluster.App{Name: "marker-" + strings.ToLower(rand.Text()[:6]), Annotations: cluster.OptIn()})
	route := ns.NewRoute(marker.Name)
	route.Object["spec"].(map[string]any)["host"] = "route." + marker.Host
	ns.Create(route)
	for _, host := range []string{marker.Host, "route." + marker.Host} {
		testenv.UntilEqual(t, "the answer of a new application", http.StatusOK, func() int {
			return traffic.Request{To: activator.Listen, Host: host}.Send().Status
		})
	}
}

// post starts POSTs numbered from first, each with its number as its body.
func post(request traffic.Request, first, count int) []<-chan traffic.Answer {
	var answers []<-chan traffic.Answer
	for id := first; id < first+count; id++ {
		request.Method, request.Path, request.Body = http.MethodPost, fmt.Sprint("/?id=", id), fmt.Sprint(id)
		answers = append(answers, request.Start())
	}
	return answers
}

// requireDeliveredOnce waits for the answers to post, from 0 on.
func requireDeliveredOnce(t *testing.T, app *cluster.Workload, answers []<-chan traffic.Answer) []podapp.Delivery {
	t.Helper()
	want, got := map[string]int{}, map[string]int{}
	for id, answer := range answers {
		(<-answer).Require(t, http.StatusOK)
		want[fmt.Sprint(id)] = 1
	}
	ledger := app.Ledger()
	for _, delivery := range ledger {
		assert.Equal(t, delivery.ID, delivery.Body)
		got[delivery.ID]++
	}
	assert.Equal(t, want, got)
	return ledger
}
