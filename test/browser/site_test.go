package browser

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/http-activator/activator/test/internal/local"
	"github.com/http-activator/activator/test/internal/testenv"
)

const (
	waitingText = "Your page will open by itself"
	shopText    = "Welcome to the shop"
)

// site is a stopped application behind an activator with the waiting page on.
type site struct {
	*local.Activator
	app *local.App

	mu        sync.Mutex
	delivered []string
}

func newSite(t *testing.T, flags ...string) *site {
	s := &site{}
	s.app = local.NewHTTPApp(t, "shop", s.answer)
	entry := strings.Replace(s.app.Entry("waitingPageAfter: 200ms"), "[shop.test]", `["*"]`, 1)
	s.Activator = local.Serve(t, "services:\n"+entry, flags...)
	return s
}

func (s *site) answer(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.delivered = append(s.delivered, r.Method+" "+r.RequestURI)
	s.mu.Unlock()
	kind, body := "text/html", `<!doctype html><link rel="icon" href="data:,"><p>`+shopText
	switch path.Ext(r.URL.Path) {
	case ".js":
		kind, body = "text/javascript", ";"
	case ".css":
		kind, body = "text/css", "p {}"
	case ".svg":
		kind, body = "image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>`
	}
	w.Header().Set("Content-Type", kind)
	_, _ = fmt.Fprint(w, body)
}

func (s *site) deliveries() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.delivered)
}

// at returns a URL of the site under one of its host names.
func (s *site) at(host, path string) string {
	return strings.Replace(s.URL(path), "127.0.0.1", host, 1)
}

// inBothKindsOfOrigin runs a test where browsers send Sec-Fetch-Mode, and where
// they do not.
func inBothKindsOfOrigin(t *testing.T, test func(t *testing.T, host string)) {
	for name, host := range map[string]string{"secure origin": "127.0.0.1", "plain origin": "shop.test"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, host)
		})
	}
}

func writeTemplate(t *testing.T, text string) string {
	return testenv.WriteFile(t, "waiting.html", []byte(text))
}
