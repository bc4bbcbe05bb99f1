package activator

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/http-activator/activator/scaler"
)

var (
	serviceLabel, stateLabel = "service", "state"

	waitBuckets = []float64{.01, .1, .25, .5, 1, 2.5, 5, 10, 20, 30, 60, 120}
	// codeLabels is indexed by a status's first digit. A spliced connection has none.
	codeLabels = [...]string{"none", "1xx", "2xx", "3xx", "4xx", "5xx", "other", "other", "other", "other"}
)

// metrics keeps series only for services that have had traffic, and reads the
// gauges when scraped, so that thousands of idle services cost no memory here.
type metrics struct {
	server                     *Server
	requests, wakeFailures     *prometheus.CounterVec
	holdDuration, wakeDuration *prometheus.HistogramVec
	heldRequests, heldBytes    *prometheus.Desc
	wakes, state, heldLimit    *prometheus.Desc
}

// tally is one service's part of the metrics.
type tally struct {
	wakes atomic.Uint64
	// These spare the warm path and a drain their look-ups by labels.
	forwarded, replayed [len(codeLabels)]atomic.Pointer[prometheus.Counter]
	holdDuration        atomic.Pointer[prometheus.Observer]
}

func newMetrics(s *Server) *metrics {
	byService := []string{serviceLabel}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: waitBuckets}, byService)
	}
	return &metrics{
		server:       s,
		requests:     counter("activator_requests_total", "Requests and spliced connections that have ended.", serviceLabel, "outcome", "code"),
		wakeFailures: counter("activator_wake_failures_total", "Wakes that failed or ran out of time.", serviceLabel, "reason"),
		holdDuration: histogram("activator_hold_duration_seconds", "How long requests were held, whatever became of them."),
		wakeDuration: histogram("activator_wake_duration_seconds", "Time from the start of a wake to a ready endpoint."),
		heldRequests: prometheus.NewDesc("activator_held_requests", "Requests held now.", byService, nil),
		heldBytes:    prometheus.NewDesc("activator_held_bytes", "Bytes of held bodies, in memory and on disk.", byService, nil),
		wakes:        prometheus.NewDesc("activator_wakes_total", "Scale-ups made by this replica.", byService, nil),
		state:        prometheus.NewDesc("activator_service_state", "1 for the state that a service is in.", []string{serviceLabel, stateLabel}, nil),
		heldLimit:    prometheus.NewDesc("activator_held_requests_limit", "The most requests that this replica will hold.", nil, nil),
	}
}

// Metrics returns the server's metrics, for a registry.
func (s *Server) Metrics() prometheus.Collector { return s.metrics }

func (m *metrics) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{m.requests.MetricVec, m.wakeFailures.MetricVec, m.holdDuration.MetricVec, m.wakeDuration.MetricVec}
}

func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, vector := range m.vectors() {
		vector.Describe(descriptions)
	}
	for _, description := range []*prometheus.Desc{m.heldRequests, m.heldBytes, m.wakes, m.state, m.heldLimit} {
		descriptions <- description
	}
}

func (m *metrics) Collect(samples chan<- prometheus.Metric) {
	for _, vector := range m.vectors() {
		vector.Collect(samples)
	}
	samples <- prometheus.MustNewConstMetric(m.heldLimit, prometheus.GaugeValue, float64(m.server.count.Limit()))
	for _, status := range m.server.Services() {
		labels := []*dto.LabelPair{{Name: &serviceLabel, Value: new(status.Name)}, {Name: &stateLabel, Value: new(string(status.State))}}
		samples <- &sample{desc: m.heldRequests, labels: labels[:1], value: float64(status.Held)}
		samples <- &sample{desc: m.heldBytes, labels: labels[:1], value: float64(status.HeldBytes)}
		samples <- &sample{desc: m.wakes, labels: labels[:1], value: float64(status.WakeCount), isCounter: true}
		samples <- &sample{desc: m.state, labels: labels, value: 1}
	}
}

func (m *metrics) count(v *visit, status int) {
	class := status / 100
	if v.service == nil {
		m.requests.WithLabelValues("", v.outcomeLabel(), codeLabels[class]).Inc()
		return
	}
	name, tally := v.service.name, &v.service.tally
	counter := func() prometheus.Counter {
		return m.requests.WithLabelValues(name, v.outcomeLabel(), codeLabels[class])
	}
	switch {
	case v.refusal != nil:
		counter().Inc()
	case v.wasHeld:
		cached(&tally.replayed[class], counter).Inc()
	default:
		cached(&tally.forwarded[class], counter).Inc()
	}
	if v.wasHeld {
		cached(&tally.holdDuration, func() prometheus.Observer { return m.holdDuration.WithLabelValues(name) }).Observe(v.held().Seconds())
	}
}

func cached[Series any](slot *atomic.Pointer[Series], lookUp func() Series) Series {
	if slot.Load() == nil {
		slot.Store(new(lookUp()))
	}
	return *slot.Load()
}

func (m *metrics) forget(svc *service) {
	for _, vector := range m.vectors() {
		vector.DeletePartialMatch(prometheus.Labels{serviceLabel: svc.name})
	}
}

// Scaled implements scaler.Listener.
func (svc *service) Scaled() { svc.tally.wakes.Add(1) }

// Ready implements scaler.Listener.
func (svc *service) Ready(took time.Duration) {
	svc.server.metrics.wakeDuration.WithLabelValues(svc.name).Observe(took.Seconds())
}

// WakeFailed implements scaler.Listener.
func (svc *service) WakeFailed(reason scaler.Reason) {
	svc.server.metrics.wakeFailures.WithLabelValues(svc.name, string(reason)).Inc()
}
