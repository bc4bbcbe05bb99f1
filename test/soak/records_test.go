package soak

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/traffic"
	"github.com/http-activator/activator/test/soak/ledger"
)

// addressee relies on the load taking the Services in turn.
func addressee(result *vegeta.Result, services []*service) *service {
	number, _ := strconv.Atoi(traffic.ID(result))
	return services[number%len(services)]
}

func exchanges(results traffic.Results, services []*service) []ledger.Exchange {
	list := make([]ledger.Exchange, len(results))
	for i, result := range results {
		s := addressee(result, services)
		list[i] = ledger.Exchange{
			ID: traffic.ID(result), Service: s.Name, Body: s.request.Body, Sent: result.Timestamp, Ended: result.End(),
			Status: int(result.Code), Reason: reason(result.Headers),
			Pod: result.Headers.Get(podapp.PodHeader), Text: cmp.Or(string(result.Body), result.Error),
			Direct: s.direct, Refusable: s.impatient,
		}
	}
	return list
}

func reason(header http.Header) string {
	_, quoted, _ := strings.Cut(header.Get("Proxy-Status"), "details=")
	return strings.Trim(quoted, `"`)
}

func deliveries(w *cluster.Workload) (list []ledger.Delivery) {
	for _, delivery := range w.Ledger() {
		list = append(list, ledger.Delivery{ID: delivery.ID, Service: w.Name, Pod: delivery.Pod, Body: delivery.Body, Cut: delivery.Truncated})
	}
	return list
}

func holdTime(result *vegeta.Result) (duration time.Duration, held bool) {
	milliseconds, held := strings.CutPrefix(result.Headers.Get("Server-Timing"), "activator;dur=")
	duration, _ = time.ParseDuration(milliseconds + "ms")
	return duration, held
}

// countHolds counts as close calls the requests that would have expired before
// the next release.
func countHolds(results traffic.Results, services []*service) (all, closeCalls int) {
	for _, result := range results {
		duration, held := holdTime(result)
		if held {
			all++
		}
		if addressee(result, services).impatient && duration > shortHold-slowResponse {
			closeCalls++
		}
	}
	return all, closeCalls
}

// slowestForwarded is the longest round trip through the activator with no
// hold. An error has only the way back to go, so it takes no longer, however
// busy the machine is. The direct Services' times include the router's retries.
func slowestForwarded(results traffic.Results, services []*service) (slowest time.Duration) {
	for _, result := range results {
		if _, held := holdTime(result); !held && result.Code == http.StatusOK && !addressee(result, services).direct {
			slowest = max(slowest, result.Latency)
		}
	}
	return slowest
}
