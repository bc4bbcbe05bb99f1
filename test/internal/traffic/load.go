package traffic

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/http-activator/activator/test/internal/testenv"
)

// longestLoad ends a load that nobody stopped.
const longestLoad = 15 * time.Minute

// Load is vegeta at a fixed rate. Each request gets a number, as ?id=, which a
// pod's ledger records.
type Load struct {
	t        testenv.T
	attacker *vegeta.Attacker
	done     chan struct{}

	mu      sync.Mutex
	results []*vegeta.Result
}

// Attack sends the requests in turn, perSecond in all, until Stop.
func Attack(t testenv.T, perSecond int, requests ...Request) *Load {
	// vegeta would send every request to one server name, so TLS takes the first's.
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true, TLSClientConfig: requests[0].tls()}
	l := &Load{t: t, done: make(chan struct{}), attacker: vegeta.NewAttacker(
		vegeta.Client(&http.Client{Transport: transport, Timeout: 2 * testenv.Patience}),
		vegeta.Redirects(vegeta.NoFollow), vegeta.MaxBody(256), vegeta.MaxWorkers(8000),
	)}
	results := l.attacker.Attack(numbered(requests), vegeta.Rate{Freq: perSecond, Per: time.Second}, longestLoad, "")
	go func() {
		defer close(l.done)
		defer transport.CloseIdleConnections()
		for result := range results {
			l.mu.Lock()
			l.results = append(l.results, result)
			l.mu.Unlock()
		}
	}()
	t.Cleanup(func() { l.attacker.Stop() })
	return l
}

func numbered(requests []Request) vegeta.Targeter {
	var sent atomic.Int64
	return func(target *vegeta.Target) error {
		id := int(sent.Add(1) - 1)
		request := requests[id%len(requests)]
		separator := "?"
		if strings.Contains(request.Path, "?") {
			separator = "&"
		}
		*target = vegeta.Target{
			Method: cmp.Or(request.Method, http.MethodGet), URL: request.url() + separator + "id=" + strconv.Itoa(id),
			Body: []byte(request.Body), Header: http.Header{"Host": {request.Host}},
		}
		for name, values := range request.Header {
			target.Header[name] = values
		}
		return nil
	}
}

// ID returns the number of the request behind a result.
func ID(result *vegeta.Result) string {
	parsed, err := url.Parse(result.URL)
	if err != nil {
		return ""
	}
	return parsed.Query().Get("id")
}

// Finished counts the requests that have an answer or an error.
func (l *Load) Finished() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.results)
}

// WaitMore waits until count more requests have finished.
func (l *Load) WaitMore(count int) {
	l.t.Helper()
	want := l.Finished() + count
	testenv.Until(l.t, strconv.Itoa(count)+" more answers", func() bool { return l.Finished() >= want })
}

// Stop sends no more, and waits for the requests under way.
func (l *Load) Stop() Results {
	l.attacker.Stop()
	<-l.done
	return l.results
}

// Results are a load's outcomes, in the order in which they ended.
type Results []*vegeta.Result

// Metrics sums the results up.
func (r Results) Metrics() *vegeta.Metrics {
	var metrics vegeta.Metrics
	for _, result := range r {
		metrics.Add(result)
	}
	metrics.Close()
	return &metrics
}

// RequireSuccess fails the test unless every request got a 200.
func (r Results) RequireSuccess(t testenv.T) {
	t.Helper()
	require.NotEmpty(t, r)
	for _, result := range r {
		if result.Code != http.StatusOK || result.Error != "" {
			t.Errorf("answers by status: %v; the first failure, sent at %s: %d %s %q",
				r.Metrics().StatusCodes, result.Timestamp.Format(time.StampMilli), result.Code, result.Error, result.Body)
			t.FailNow()
		}
	}
}
