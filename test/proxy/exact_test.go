package proxy_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTargetsAndHostsPassByteForByte(t *testing.T) {
	target := func(target string) func(*testing.T, *site) {
		return unchanged("GET "+target+" HTTP/1.1\r\nHost: {host}\r\n\r\n", okReply)
	}
	host := func(host string) func(*testing.T, *site) {
		return unchanged("GET / HTTP/1.1\r\nHost: "+host+"\r\n\r\n", okReply)
	}
	heldAndWarm(t, "", scenarios{
		"escaped slashes":     target("/a%2Fb%2fc/%7Euser/%20"),
		"doubled slashes":     target("//a///b//"),
		"like an authority":   target("//a:b/c"),
		"dot segments":        target("/a/./b/../c/.."),
		"odd query":           target("/?a=1&&b=%zz;c=+&=&a=2?[]|"),
		"empty query":         target("/a?"),
		"URL in the query":    target("/go?to=http://other.test/x"),
		"URL in the path":     target("/fetch/http://other.test/x"),
		"bad escape":          target("/100%"),
		"raw UTF-8":           target("/café?q=é"),
		"long target":         target("/" + strings.Repeat("x", 16<<10)),
		"asterisk":            unchanged("OPTIONS * HTTP/1.1\r\nHost: {host}\r\n\r\n", okReply),
		"host with port":      host("{host}:8443"),
		"host in capitals":    host("{HOST}"),
		"host with final dot": host("{host}.:80"),
		"absolute form": func(t *testing.T, s *site) {
			client := s.open("GET http://{host}/a?b HTTP/1.1\r\nHost: {host}\r\n\r\n")
			assert.Regexp(t, `^GET (http://`+s.Host+`)?/a\?b HTTP/1.1$`, s.answer(okReply).Line)
			assert.Equal(t, "ok", client.Message().Reply().OK(t))
		},
	})
}

func TestBodiesPassByteForByte(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(bytes.Repeat([]byte("squeeze "), 1000))
	require.NoError(t, err)
	require.NoError(t, zipper.Close())

	const post, ok = "POST / HTTP/1.1\r\nHost: {host}\r\n", "HTTP/1.1 200 OK\r\n"
	const form = "preamble\r\n--x\r\ncontent-disposition: form-data; name=z\r\n\r\n1\r\n--x\r\n" +
		"Content-Disposition: form-data; name=\"a\"; filename=\"f\"\r\n\r\n\x00\xff\r\n--x--\r\nepilogue"
	chunked := "Transfer-Encoding: chunked\r\nTrailer: X-Sum\r\n\r\n" + chunk("one") + "3;note=1;quoted=\"a;\\\"\"\r\ntwo\r\n0\r\nX-Sum: 6\r\nx-unannounced: yes\r\n\r\n"
	large := strings.Repeat("0123456789abcdef", 64<<10)
	heldAndWarm(t, "", scenarios{
		"multipart":             unchanged(withBody(post+"Content-Type: multipart/form-data; boundary=x\r\n", form), okReply),
		"broken multipart":      unchanged(withBody(post+"Content-Type: multipart/form-data; boundary=y\r\n", form), okReply),
		"form":                  unchanged(withBody(post+"Content-Type: application/x-www-form-urlencoded\r\n", "b=%zz&a=+"), okReply),
		"gzip":                  unchanged(withBody(post+"Content-Encoding: gzip\r\n", zipped.String()), withBody(ok+"Content-Encoding: gzip\r\n", zipped.String())),
		"chunked with trailers": unchanged(post+chunked, ok+chunked),
		"chunked and empty":     unchanged(post+"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n", ok+"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
		"empty":                 unchanged(withBody(post, ""), withBody(ok, "")),
		"POST with no length":   unchanged(post+"\r\n", okReply),
		"one byte":              unchanged(withBody(post, "x"), withBody(ok, "y")),
		"large":                 unchanged(withBody(post, large), withBody(ok, large)),
		"GET with a body":       unchanged(withBody("GET / HTTP/1.1\r\nHost: {host}\r\n", `{"query":1}`), okReply),
		"GET with chunks":       unchanged("GET / HTTP/1.1\r\nHost: {host}\r\n"+chunked, okReply),
		"PROPFIND":              unchanged(withBody("PROPFIND /d/ HTTP/1.1\r\nHost: {host}\r\nDepth: 1\r\n", "<propfind/>"), withBody("HTTP/1.1 207 Multi-Status\r\n", "<m/>")),
		"VERSION-CONTROL":       unchanged("VERSION-CONTROL /d HTTP/1.1\r\nHost: {host}\r\n\r\n", okReply),
	})
}

func TestFieldsPassUnchanged(t *testing.T) {
	fields := func(request, response string) func(*testing.T, *site) {
		return unchanged("GET / HTTP/1.1\r\nHost: {host}\r\n"+request+"\r\n", withBody("HTTP/1.1 200 Fine by me\r\n"+response, "ok"))
	}
	crumbs := strings.Repeat("c", 30<<10)
	const repeated = "X-A: 1\r\nx-b: \r\nX-A: 2\r\nX_Under: é\r\nContent-Encoding: br\r\nContent-Encoding: gzip\r\nCONTENT-TYPE: a/b\r\n"
	heldAndWarm(t, "", scenarios{
		"nothing invented":      fields("", ""),
		"30 KiB":                fields("Cookie: a="+crumbs+"\r\n", "Set-Cookie: a="+crumbs+"\r\n"),
		"many":                  fields(strings.Repeat("X-N: n\r\n", 500), strings.Repeat("X-N: n\r\n", 500)),
		"repeated and empty":    fields(repeated+"User-Agent: \r\n", repeated+"Date: yesterday\r\nServer: mine\r\n"),
		"two content types":     fields("Content-Type: a/b\r\nContent-Type: c/d\r\n", "Content-Type: a/b\r\nContent-Type: c/d\r\n"),
		"any announced trailer": fields("Trailer: X-Forwarded-Sum\r\n", "Trailer: Content-Type\r\n"),
		"cookies":               fields("Cookie: b=\"1\";a=2;  ; c\r\ncookie: b=3\r\n", "Set-Cookie: a=1; path=/\r\nSet-Cookie: a=2; Expires=Wed, 21 Oct 2099 07:28:00 GMT\r\nset-cookie: odd\r\n"),
		"hop-by-hop": func(t *testing.T, s *site) {
			const hop = "Connection: keep-alive, X-Hop\r\nx-hop: 1\r\nKeep-Alive: timeout=5\r\nProxy-Connection: keep-alive\r\nX-End: 1\r\n"
			client := s.open("GET / HTTP/1.1\r\nHost: {host}\r\nTE: gzip\r\nUpgrade: unasked\r\n" + hop + "\r\n")
			request := s.answer(withBody("HTTP/1.1 200 OK\r\n"+hop, "ok"))
			response := client.Message()
			assert.Equal(t, []string{"Host: " + s.Host, "X-End: 1"}, gistOf(request).Fields)
			assert.Equal(t, []string{"X-End: 1"}, gistOf(response).Fields)
			assert.NotContains(t, strings.Join(append(request.Values("Connection"), response.Values("Connection")...), ","), "X-Hop")
		},
		"the application's own Server-Timing": func(t *testing.T, s *site) {
			client := s.open(get)
			s.answer(withBody("HTTP/1.1 200 OK\r\nServer-Timing: db;dur=1\r\n", "ok"))
			response := client.Message()
			assert.Contains(t, response.Values("Server-Timing"), "db;dur=1")
			assert.Equal(t, s.held, response.Reply().WasHeld())
		},
	})
}

func TestForwardedHeaders(t *testing.T) {
	t.Parallel()
	const fromRouter = "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Host: outer.test\r\nX-Forwarded-Port: 443\r\nForwarded: for=192.0.2.1\r\n"
	ours := []string{"X-Forwarded-For: 127.0.0.1", "X-Forwarded-Proto: http", "X-Forwarded-Host: {host}"}
	theirs := []string{"X-Forwarded-Proto: https", "X-Forwarded-Host: outer.test", "X-Forwarded-Port: 443", "Forwarded: for=192.0.2.1"}
	arrive := func(sent string, want ...string) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			client := s.open("GET / HTTP/1.1\r\nHost: {host}\r\n" + sent + "\r\n")
			assert.ElementsMatch(t, strings.Split(s.fill(strings.Join(want, "\n")), "\n"), s.answer(okReply).Without("Host", "Connection"))
			client.Message().Reply().OK(t)
		}
	}
	for setting, behindRouter := range map[string][]string{
		"keep":    append([]string{"X-Forwarded-For: 192.0.2.1"}, theirs...),
		"append":  append([]string{"X-Forwarded-For: 192.0.2.1, 127.0.0.1"}, theirs...),
		"replace": ours,
	} {
		t.Run(setting, func(t *testing.T) {
			heldAndWarm(t, "forwardedHeaders: "+setting, scenarios{"absent": arrive("", ours...), "present": arrive(fromRouter, behindRouter...)})
		})
	}
}
