package local

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/testenv"
)

// usage is what a request may borrow from the process, and must give back.
type usage struct{ goroutines, descriptors, held, heldBytes float64 }

// usage asks on one kept connection, so that the asking always costs the same.
func (a *Activator) usage(client *http.Client) usage {
	request, err := http.NewRequest(http.MethodGet, "http://"+a.Admin+"/metrics", nil)
	require.NoError(a.t, err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	metrics, err := parser.TextToMetricFamilies(strings.NewReader((<-GoBy(client, request)).OK(a.t)))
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

// ForbidLeaks fails the test unless, at its end and with the apps stopped, the
// activator returns to the goroutines and descriptors that it has now, with
// nothing held and nothing spooled.
func (a *Activator) ForbidLeaks(apps ...*App) {
	a.t.Helper()
	client := &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{DisableCompression: true}}
	a.t.Cleanup(client.CloseIdleConnections)
	before := a.usualUsage(client)
	a.t.Cleanup(func() {
		if a.t.Failed() {
			return
		}
		for _, app := range apps {
			app.Stop()
		}
		defer a.showGoroutinesIfFailed()
		a.Await("everything to be given back", func() error {
			if now := a.usage(client); now.goroutines > before.goroutines || now.descriptors > before.descriptors || now.held != 0 || now.heldBytes != 0 {
				return fmt.Errorf("it began with %+v and has %+v", before, now)
			}
			return nil
		})
		a.AssertNothingSpooled()
	})
}

func (a *Activator) showGoroutinesIfFailed() {
	if a.t.Failed() {
		a.Signal(syscall.SIGQUIT)
		a.Wait()
		a.t.Log(regexp.MustCompile(`(?m)^created by \S+`).FindAllString(a.Output(), -1))
	}
}

// AssertNothingSpooled checks that the spool folder has no file.
func (a *Activator) AssertNothingSpooled() {
	a.t.Helper()
	files, err := os.ReadDir(a.SpoolDir)
	assert.NoError(a.t, err)
	assert.Empty(a.t, files)
}
