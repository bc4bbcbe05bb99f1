package local

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/testenv"
)

// client keeps no connection, so it retries nothing and leaves nothing open.
var client = &http.Client{
	Timeout:       testenv.Patience,
	Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Reply is a whole response, or the error that came in its place.
type Reply struct {
	Status        int
	Header        http.Header
	Body, Version string
	Err           error
}

// Request returns a request to the main listener.
func (a *Activator) Request(method, host, path string, body io.Reader) *http.Request {
	a.t.Helper()
	request, err := http.NewRequest(method, a.URL(path), body)
	require.NoError(a.t, err)
	request.Host = host
	return request
}

// Get begins a GET. The channel receives its Reply.
func (a *Activator) Get(host, path string) <-chan Reply {
	return Go(a.Request(http.MethodGet, host, path, nil))
}

// Post begins a POST. The channel receives its Reply.
func (a *Activator) Post(host, path, body string) <-chan Reply {
	return Go(a.Request(http.MethodPost, host, path, strings.NewReader(body)))
}

// Go begins a request on a connection of its own.
func Go(request *http.Request) <-chan Reply { return GoBy(client, request) }

// GoBy begins a request with the given client.
func GoBy(client *http.Client, request *http.Request) <-chan Reply {
	replies := make(chan Reply, 1)
	go func() {
		response, err := client.Do(request)
		if err != nil {
			replies <- Reply{Err: err}
			return
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		replies <- Reply{Status: response.StatusCode, Header: response.Header, Body: string(body), Version: response.Proto, Err: err}
	}()
	return replies
}

// OK requires the application's own 200, and returns its body.
func (r Reply) OK(t testing.TB) string {
	t.Helper()
	require.NoError(t, r.Err)
	require.Equal(t, http.StatusOK, r.Status, r.Body)
	require.Empty(t, r.Header.Get("Proxy-Status"))
	return r.Body
}

// Ours requires an answer of the activator's own, in the form that all of them have.
func (r Reply) Ours(t testing.TB, status int, reason string) {
	t.Helper()
	require.NoError(t, r.Err)
	require.Equal(t, status, r.Status, r.Body)
	assert.Equal(t, "no-store", r.Header.Get("Cache-Control"))
	assert.Contains(t, r.Header.Get("Proxy-Status"), "error=")
	assert.Regexp(t, `^[^\n]*`+reason+`[^\n]*\n$`, r.Body)
	assert.NotContains(t, r.Body, "127.0.0.1")
	if status == http.StatusServiceUnavailable || reason == "hold-timeout" {
		assert.NotEmpty(t, r.Header.Get("Retry-After"))
	}
}

// WasHeld reports whether the response says that its request waited.
func (r Reply) WasHeld() bool {
	return strings.Contains(strings.Join(r.Header.Values("Server-Timing"), ","), "activator;dur=")
}
