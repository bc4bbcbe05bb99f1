package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/local"
)

// noise returns bytes that depend on the seed alone.
func noise(seed uint64, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return string(data)
}

// generator makes well-formed messages of every shape.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) several(most int, piece func() string) string {
	var text strings.Builder
	for range g.IntN(most + 1) {
		text.WriteString(piece())
	}
	return text.String()
}

func (g generator) word() string {
	return g.several(6, func() string {
		return g.pick("a", "Z", "0", "%2F", "%zz", "é", ".", "..", ";", "=", "&", "+", ":", "@", ",", `"`, "~")
	})
}

func (g generator) field() string {
	name := g.pick("Accept", "accept-encoding", "Cookie", "cookie", "Set-Cookie", "Content-Type", "content-encoding", "User-Agent",
		"Server", "Date", "Authorization", "Range", "ETag", "Location", "Via", "X-One", "x-one", "X_TWO", "x.3!")
	value := g.several(3, func() string { return g.word() + g.pick(" ", "\t", "; ", ", ") })
	if g.IntN(40) == 0 {
		value += strings.Repeat("v", g.IntN(9000))
	}
	return name + g.pick(": ", ":", ":  ") + value + "\r\n"
}

// body returns the framing fields, the empty line and the body. Sizes cluster
// around those of buffers.
func (g generator) body() string {
	sizes := []int{0, 1, 100, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 200 << 10}
	body := noise(g.Uint64(), max(0, sizes[g.IntN(len(sizes))]+g.IntN(3)-1))
	if g.IntN(2) == 0 {
		return fmt.Sprintf("%s: %d\r\n\r\n%s", g.pick("Content-Length", "content-length"), len(body), body)
	}
	framed := g.pick("Transfer-Encoding: chunked", "transfer-encoding: Chunked") + "\r\n\r\n"
	for body != "" {
		size := 1 + g.IntN(len(body))
		framed, body = framed+chunk(body[:size]), body[size:]
	}
	return framed + "0\r\n" + g.several(2, func() string { return "X-Trailer: " + g.word() + "\r\n" }) + "\r\n"
}

func (g generator) request() string {
	target := "/" + g.several(4, func() string { return g.word() + "/" }) + g.several(1, func() string { return "?" + g.word() })
	head := g.pick("GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "REPORT") + " " + target + " HTTP/1.1\r\n" +
		g.several(3, g.field) + g.pick("Host: {host}", "host: {HOST}:80") + "\r\n" + g.several(8, g.field)
	if g.IntN(3) == 0 {
		return head + "\r\n"
	}
	return head + g.body()
}

func (g generator) response(toHead bool) string {
	status := g.pick("200 OK", "201 Made it", "204 No Content", "206 ", "301 Moved", "304 Not Modified", "404 Not Found", "500 Oops", "503 Busy")
	head := "HTTP/1.1 " + status + "\r\n" + g.several(8, g.field)
	if strings.HasPrefix(status, "204") || strings.HasPrefix(status, "304") {
		return head + "\r\n"
	}
	body := g.body()
	if toHead {
		body = body[:strings.Index(body, "\r\n\r\n")+4]
	}
	return head + body
}

// pour sends a message in a few writes, cut anywhere.
func (g generator) pour(conn *local.Conn, message string) {
	first := g.IntN(min(len(message), 200))
	second := first + g.IntN(len(message)-first)
	go func() {
		for _, piece := range []string{message[:first], message[first:second], message[second:]} {
			_, _ = conn.Write([]byte(piece))
		}
	}()
}

func TestGeneratedExchangesAreTheSameDirectAndProxied(t *testing.T) {
	t.Parallel()
	s := newSite(t, "app", false)
	serveSites(t, "limits: {memory: 128KiB}", s)

	proxied := s.dial()
	var seed uint64
	t.Cleanup(func() { t.Logf("the last seed was %d", seed) })
	for seed = range 400 {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		request := s.fill(g.request())
		toHead := strings.HasPrefix(request, "HEAD")
		response := g.response(toHead)
		exchange := func(client *local.Conn, held bool) [2]gist {
			if held {
				s.Stop()
			}
			client.Renew()
			g.pour(client, request)
			if held {
				s.waitHeld(1)
				s.Start()
			}
			app := s.accept()
			received := app.Message()
			g.pour(app, response)
			s.keep(app)
			answered := client.Head()
			if !toHead {
				require.NoError(t, answered.ReadBody())
			}
			return [2]gist{gistOf(received), gistOf(answered)}
		}
		direct := local.Dial(t, s.Address)
		require.Equal(t, exchange(direct, false), exchange(proxied, seed%8 == 0))
		direct.Hangup()
	}
}
