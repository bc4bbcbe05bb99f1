package proxy_test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	chunkedReply = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	expecting    = "POST / HTTP/1.1\r\nHost: {host}\r\nexpect: 100-continue\r\nContent-Length: 4\r\n\r\n"
)

func TestResponsesWithoutABody(t *testing.T) {
	head := func(framing string) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			client := s.open("HEAD / HTTP/1.1\r\nHost: {host}\r\n\r\n")
			s.answer("HTTP/1.1 403 Forbidden\r\n" + framing + "\r\n")
			response := client.Head()
			assert.Equal(t, http.StatusForbidden, response.Status())
			assert.Equal(t, strings.Contains(framing, "Length"), len(response.Values("Content-Length")) == 1)
			s.assertNext(client)
		}
	}
	heldAndWarm(t, "", scenarios{
		"HEAD with a length": head("Content-Length: 4897\r\n"),
		"HEAD with chunks":   head("Transfer-Encoding: chunked\r\n"),
		"HEAD with neither":  head(""),
		"204":                unchanged(get, "HTTP/1.1 204 No Content\r\n\r\n"),
		"304 with a length":  unchanged(get, "HTTP/1.1 304 Not Modified\r\nETag: \"1\"\r\nContent-Length: 4897\r\n\r\n"),
		"103": func(t *testing.T, s *site) {
			client := s.open(get)
			app := s.accept()
			app.Message()
			app.Send("HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n")
			hints := client.Message()
			assert.Equal(t, http.StatusEarlyHints, hints.Status())
			assert.Equal(t, []string{"</a.css>; rel=preload"}, hints.Values("Link"))
			app.Send(okReply)
			assert.Equal(t, "ok", client.Message().Reply().OK(t))
			s.keep(app)
			s.assertNext(client)
		},
	})
}

func TestExpectContinue(t *testing.T) {
	heldAndWarm(t, "", scenarios{
		"granted": func(t *testing.T, s *site) {
			client := s.open(expecting)
			app := s.accept()
			request := app.Head()
			assert.Equal(t, []string{"100-continue"}, request.Values("Expect"))
			app.Send("HTTP/1.1 100 Continue\r\n\r\n")
			assert.Equal(t, http.StatusContinue, client.Message().Status())
			client.Send("body")
			app.Expect("body")
			app.Send(okReply)
			assert.Equal(t, "ok", client.Message().Reply().OK(t))
			s.keep(app)
			s.assertNext(client)
		},
		"refused": func(t *testing.T, s *site) {
			client := s.open(expecting)
			app := s.accept()
			app.Head()
			app.Send(withBody("HTTP/1.1 401 Unauthorized\r\n", "who?"))
			response := client.Message()
			assert.Equal(t, http.StatusUnauthorized, response.Status())
			assert.Equal(t, "who?", response.Body)
		},
		"not waited for": unchanged(expecting+"body", okReply),
	})
}

func TestConnectionsStayUsableWhereTheyMay(t *testing.T) {
	endedByClose := func(version string) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			client := s.open(get)
			app := s.accept()
			app.Message()
			app.Send(version + " 200 OK\r\n\r\nto the end")
			app.Hangup()
			response := client.Message()
			assert.Equal(t, "to the end", response.Reply().OK(t))
			if len(response.Values("Transfer-Encoding")) > 0 {
				s.assertNext(client)
			}
		}
	}
	heldAndWarm(t, "", scenarios{
		"pipelining": func(t *testing.T, s *site) {
			client := s.open(get + withBody("POST /2 HTTP/1.1\r\nHost: {host}\r\n", "two") + "GET /3 HTTP/1.1\r\nHost: {host}\r\n\r\n")
			for _, line := range []string{"GET / HTTP/1.1", "POST /2 HTTP/1.1", "GET /3 HTTP/1.1"} {
				assert.Equal(t, line, s.answer(withBody("HTTP/1.1 200 OK\r\n", line)).Line)
				assert.Equal(t, line, client.Message().Reply().OK(t))
			}
			s.assertNext(client)
		},
		"pipelined behind an answer of ours": func(t *testing.T, s *site) {
			client := s.open("GET / HTTP/1.1\r\nHost: unknown.test\r\n\r\n" + get)
			client.Message().Reply().Ours(t, http.StatusNotFound, "no-route")
			s.answer(okReply)
			client.Message().Reply().OK(t)
		},
		"an empty line after a body": unchanged(withBody("POST / HTTP/1.1\r\nHost: {host}\r\n", "x")+"\r\n", okReply),
		"the client asks to close": func(t *testing.T, s *site) {
			client := s.open("GET / HTTP/1.1\r\nHost: {host}\r\nconnection: Close\r\n\r\n")
			app := s.accept()
			app.Message()
			app.Send(okReply)
			client.Message().Reply().OK(t)
			client.ExpectEnd()

			s.dial().Send(s.fill(get))
			assert.Equal(t, "GET / HTTP/1.1", app.Message().Line, "the application's connection is used again")
			app.Send(okReply)
		},
		"the client half-closes once it is forwarded": func(t *testing.T, s *site) {
			client := s.open(get)
			app := s.accept()
			app.Message()
			require.NoError(t, client.Conn.(*net.TCPConn).CloseWrite())
			app.Send(okReply)
			client.Message().Reply().OK(t)
		},
		"the application asks to close": unchanged(get, withBody("HTTP/1.1 200 OK\r\nConnection: close\r\n", "ok")),
		"HTTP/1.0 client gets no chunks": func(t *testing.T, s *site) {
			client := s.open("GET / HTTP/1.0\r\nHost: {host}\r\n\r\n")
			s.answer("HTTP/1.1 103 Early Hints\r\n\r\n" + chunkedReply + chunk("o") + chunk("k") + "0\r\n\r\n")
			response := client.Message()
			assert.Empty(t, response.Values("Transfer-Encoding"))
			assert.Equal(t, "ok", response.Reply().OK(t))
		},
		"HTTP/1.0 client is closed on": func(t *testing.T, s *site) {
			client := s.open(withBody("POST / HTTP/1.0\r\nHost: {host}\r\n", "old"))
			assert.Equal(t, "old", s.answer(okReply).Body)
			client.Message().Reply().OK(t)
			client.ExpectEnd()
		},
		"HTTP/1.0 client with keep-alive": func(t *testing.T, s *site) {
			client := s.open("GET / HTTP/1.0\r\nHost: {host}\r\nConnection: Keep-Alive\r\n\r\n")
			s.answer(okReply)
			assert.Equal(t, []string{"keep-alive"}, client.Message().Values("Connection"))
			s.assertNext(client)
		},
		"HTTP/1.0 application": func(t *testing.T, s *site) {
			client := s.open(get)
			app := s.accept()
			app.Message()
			app.Send(withBody("HTTP/1.0 200 OK\r\n", "old"))
			assert.Equal(t, "old", client.Message().Reply().OK(t))
			s.assertNext(client)
		},
		"HTTP/1.0 body ended by close": endedByClose("HTTP/1.0"),
		"HTTP/1.1 body ended by close": endedByClose("HTTP/1.1"),
	})
}

func TestTheApplicationsOwnAnswersAreRelayed(t *testing.T) {
	heldAndWarm(t, "", scenarios{
		"302": unchanged(get, withBody("HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n", "")),
		"503": unchanged(get, withBody("HTTP/1.1 503 Service Unavailable\r\nRetry-After: 0\r\n", "busy")),
		"999": unchanged(get, withBody("HTTP/1.1 999 \r\n", "odd")),
		"413 during an upload": func(t *testing.T, s *site) {
			client := s.open("POST / HTTP/1.1\r\nHost: {host}\r\nContent-Length: 100000000\r\n\r\n" + strings.Repeat("x", 16<<20))
			app := s.accept()
			app.Head()
			app.Send(withBody("HTTP/1.1 413 Too Much\r\n", "no"))
			response := client.Message()
			assert.Equal(t, "HTTP/1.1 413 Too Much", response.Line)
			assert.Equal(t, "no", response.Body)
			s.assertNext(s.dial())
		},
		"413 and a reset during an upload": func(t *testing.T, s *site) {
			client := s.open("POST / HTTP/1.1\r\nHost: {host}\r\nContent-Length: 100000000\r\n\r\n" + strings.Repeat("x", 16<<20))
			app := s.accept()
			app.Head()
			app.Send(withBody("HTTP/1.1 413 Too Much\r\nConnection: close\r\n", "no"))
			app.Hangup()
			assert.Equal(t, "HTTP/1.1 413 Too Much", client.Message().Line)
		},
	})
}
