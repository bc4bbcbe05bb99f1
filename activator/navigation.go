package activator

import (
	"bytes"
	"net/http"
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

// wakingFor spans reloads of the page, each of which is a new request.
func (svc *service) wakingFor() time.Duration {
	wakes := svc.scalingStatus().Wakes
	if len(wakes) == 0 {
		return 0
	}
	if last := wakes[len(wakes)-1]; last.Ready.IsZero() && last.Failure == nil {
		return time.Since(last.Started)
	}
	return 0
}
