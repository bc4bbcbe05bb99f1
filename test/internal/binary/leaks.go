package binary

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"syscall"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/testenv"
)

// usage is what a request may borrow from the process, and must give back.
type usage struct{ goroutines, descriptors, held, heldBytes float64 }

// usage asks on one kept connection, so that the asking always costs the same.
func (a *Activator) usage(client *http.Client) usage {
	response, err := client.Get("http://" + a.Admin + "/metrics")
	require.NoError(a.t, err)
	defer func() { _ = response.Body.Close() }()
	require.Equal(a.t, http.StatusOK, response.StatusCode)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	metrics, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(a.t, err)
	sum := func(name string) (total float64) {
		require.Contains(a.t, metrics, name)
		for _, series := range metrics[name].GetMetric() {
			total += series.GetGauge().GetValue()
		}
		return total
	}
	return usage{sum("go_goroutines"), sum("process_open_fds"), sum("activator_held_requests"), sum("activator_held_bytes")}
}

// usualUsage takes medians, since probes and the gathering of metrics come and go.
func (a *Activator) usualUsage(client *http.Client) usage {
	var goroutines, descriptors [7]float64
	for i := range goroutines {
		now := a.usage(client)
		goroutines[i], descriptors[i] = now.goroutines, now.descriptors
	}
	slices.Sort(goroutines[:])
	slices.Sort(descriptors[:])
	return usage{goroutines: goroutines[len(goroutines)/2], descriptors: descriptors[len(descriptors)/2]}
}

// NoteUsage returns a wait for the activator to be back at the goroutines and
// descriptors that it has now, with nothing held. It must serve some service.
func (a *Activator) NoteUsage() (waitGivenBack func()) {
	a.t.Helper()
	client := &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{DisableCompression: true}}
	a.t.Cleanup(client.CloseIdleConnections)
	before := a.usualUsage(client)
	return func() {
		a.t.Helper()
		defer a.showGoroutinesIfFailed()
		a.Await("everything to be given back", func() error {
			if now := a.usage(client); now.goroutines > before.goroutines || now.descriptors > before.descriptors || now.held != 0 || now.heldBytes != 0 {
				return fmt.Errorf("it began with %+v and has %+v", before, now)
			}
			return nil
		})
	}
}

func (a *Activator) showGoroutinesIfFailed() {
	if a.t.Failed() {
		a.Signal(syscall.SIGQUIT)
		a.Wait()
		a.t.Logf("%s", regexp.MustCompile(`(?m)^created by \S+`).FindAllString(a.Output(), -1))
	}
}
