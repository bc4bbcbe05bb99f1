package browser

import (
	"encoding/base64"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/local"
)

func TestTemplateReplacesThePage(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--waiting-page", writeTemplate(t, `<!doctype html><link rel="icon" href="data:,">
		<meta http-equiv="refresh" content="1"><p>{{.Host}} will show {{.Path}} soon{{if ge .Seconds 2}}, really{{end}}`))
	b := newTab(t)
	b.open(s.at("shop.test", "/cart?token=secret"))
	b.waitText("shop.test will show /cart soon, really")

	s.app.Start()
	b.waitText(shopText)
	assert.Equal(t, []string{"GET /cart?token=secret"}, s.deliveries())
}

func TestTextFromTheRequestStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--waiting-page", writeTemplate(t,
		`<!doctype html><p title="{{.Path}}">{{.Path}}</p><script>window.path = {{.Path}}</script>`))
	// A browser would percent-encode this path, so another client fetches the page.
	const markup = `/"'></script><b>bold</b><script>document.title='ran'</script>`
	request := s.Request(http.MethodGet, "shop.test", "/", nil)
	request.URL.Opaque = markup
	request.Header.Set("Accept", "text/html")
	reply := <-local.Go(request)
	require.Equal(t, http.StatusServiceUnavailable, reply.Status, reply.Body)

	b := newTab(t)
	b.open("data:text/html;base64," + base64.StdEncoding.EncodeToString([]byte(reply.Body)))
	assert.Equal(t, []string{markup, markup, markup, ""},
		read[[]string](b, `[document.querySelector("p").textContent, document.querySelector("p").title, path, document.title]`))
}

func TestBrokenTemplateStopsTheStart(t *testing.T) {
	t.Parallel()
	for cause, file := range map[string]string{
		"no such file":    filepath.Join(t.TempDir(), "waiting.html"),
		"unclosed action": writeTemplate(t, "{{.Host"),
		"Service":         writeTemplate(t, "{{.Service}}"),
	} {
		result := binary.Run(t, "serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--waiting-page", file)
		assert.Equal(t, 2, result.ExitCode, "a bad flag is a usage error")
		assert.Contains(t, result.Stderr, "waiting.html")
		assert.Contains(t, result.Stderr, cause)
	}
}

func TestTemplateThatFailsLaterGivesWayToTheBuiltInPage(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "--waiting-page", writeTemplate(t, `Half a page {{if eq .Path "/odd"}}{{.Absent}}{{end}}`)), newTab(t)
	b.open(s.at("shop.test", "/odd"))
	b.waitText(waitingText)
	assert.NotContains(t, read[string](b, "document.body.innerText"), "Half a page")
	s.WaitLog("template failed", "Absent")
}
