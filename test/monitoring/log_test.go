package monitoring

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/local"
)

const (
	wakeLine   = `"message":"woke the service"`
	accessLine = `"message":"request"`
	secret     = "hunter2"
)

func TestEachWakeLogsOneLineThatNamesItsCause(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	replies := []<-chan local.Reply{f.Post(f.shop.Host, "/first", "a body")}
	f.WaitLog(wakeLine)
	for range 20 {
		replies = append(replies, f.Get(f.shop.Host, "/later"))
	}
	f.WaitHeld("shop", len(replies))
	f.shop.Start()
	for _, reply := range replies {
		(<-reply).OK(t)
	}
	f.wakeShop(f.Request(http.MethodGet, f.shop.Host, "/second", nil))
	require.Zero(t, f.Stop())

	var causes []string
	for _, line := range f.Logs(wakeLine) {
		causes = append(causes, line.Field("service")+": "+line.Field("cause"))
	}
	assert.Equal(t, []string{"shop: POST shop.test/first", "shop: GET shop.test/second"}, causes)
	assert.Empty(t, f.Logs(accessLine), "the access log is on by default")
}

func TestNoQueryCookieOrCredentialIsShown(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "--access-log", "--log-level", "debug")
	request := f.Request(http.MethodPost, f.shop.Host, "/cart;jsessionid="+secret+"?token="+secret, strings.NewReader(secret))
	request.Header = http.Header{"Cookie": {"id=" + secret}, "Authorization": {"Bearer " + secret}, "Referer": {"/?" + secret}}
	f.wakeShop(request)
	for _, target := range []string{
		"//user:" + secret + "@shop.test/", "//shop.test?token=" + secret, "/page#access_token=" + secret, "/?token=" + secret + "%zz",
	} {
		request := f.shopRequest()
		request.URL.Opaque = target
		require.NoError(t, (<-local.Go(request)).Err)
	}
	for _, path := range []string{"/", "/metrics", "/api/v1/services"} {
		_, body := f.AdminGet(path)
		assert.NotContains(t, body, secret, path)
	}
	require.Zero(t, f.Stop())
	assert.Equal(t, "POST shop.test/cart", f.WaitLog(wakeLine).Field("cause"))
	assert.Len(t, f.Logs(accessLine), 5)
	assert.NotContains(t, f.Output(), secret)
}

func TestAccessLogHasALineForEachRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "--access-log")
	f.wakeShop(f.Request(http.MethodGet, f.shop.Host, "/held", nil))
	(<-f.Post(f.shop.Host, "/warm", "a body")).OK(t)
	f.failWake()
	forged := f.Request(http.MethodGet, "unknown.test", "/", nil)
	forged.URL.Opaque = `/","level":"error","x":"é` + strings.Repeat("y", 1000)
	(<-local.Go(forged)).Ours(t, http.StatusNotFound, "no-route")
	require.Zero(t, f.Stop())

	type entry struct {
		Level, Client, Service, Request, Outcome string
		Status                                   int
	}
	var entries []entry
	for _, line := range f.Logs(accessLine) {
		var logged struct {
			entry
			HeldMs, TotalMs float64
		}
		require.NoError(t, json.Unmarshal([]byte(line), &logged))
		assert.Equal(t, logged.Outcome == "replayed" || logged.Outcome == "command-failed", logged.HeldMs > 0, line)
		assert.GreaterOrEqual(t, logged.TotalMs, logged.HeldMs)
		entries = append(entries, logged.entry)
	}
	assert.ElementsMatch(t, []entry{
		{"info", "127.0.0.1", "shop", "GET shop.test/held", "replayed", 200},
		{"info", "127.0.0.1", "shop", "POST shop.test/warm", "forwarded", 200},
		{"info", "127.0.0.1", "broken", "GET broken.test/", "command-failed", 503},
		{"info", "127.0.0.1", "", `GET unknown.test/","level":"error","x":"?` + strings.Repeat("y", 158), "no-route", 404},
	}, entries)
}
