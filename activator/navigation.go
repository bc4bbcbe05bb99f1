package activator

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/http-activator/activator/activator/waitingpage"
	"github.com/http-activator/activator/routes"
)

// isNavigation reports whether a browser would show the response as a page.
func isNavigation(request routes.Request) bool {
	if string(request.Method()) != http.MethodGet {
		return false
	}
	if mode := request.Header("Sec-Fetch-Mode"); mode != nil {
		return string(mode) == "navigate"
	}
	// Browsers send Sec-Fetch-Mode to secure origins only.
	return bytes.HasPrefix(request.Header("Accept"), []byte("text/html")) && request.Header("X-Requested-With") == nil
}

// shown returns the refusal, with the waiting page if that is what it calls for.
func (v *visit) shown() *answer {
	if v.refusal != stillWaking {
		return v.refusal
	}
	s := v.service.server
	data := waitingpage.Data{
		Host:    hostName(string(v.client.Host())),
		Path:    string(v.client.Path()),
		Seconds: int(max(v.held(), v.service.wakingFor()).Seconds()),
	}
	withPage := *stillWaking
	var err error
	if withPage.page, err = waitingpage.Render(s.settings.Load().WaitingPage, data); err != nil {
		s.rareLog.Warn().Err(err).Msg("the waiting page's template failed; sending the built-in page")
		withPage.page, _ = waitingpage.Render(nil, data) // Failing that, the one-line body.
	}
	return &withPage
}

// reloadGap is the most that passes between a page and its reload.
const reloadGap = 5 * time.Second

// wakingFor spans reloads of the page, each of which is a new request, and
// wakes that ran out of time only to be followed by another.
func (svc *service) wakingFor() time.Duration {
	since := time.Now()
	for _, wake := range slices.Backward(svc.scalingStatus().Wakes) {
		if !wake.Ready.IsZero() || since.Sub(wake.Started) > svc.policy.Load().HoldTimeout+reloadGap {
			break
		}
		since = wake.Started
	}
	return time.Since(since)
}
