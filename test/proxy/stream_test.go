package proxy_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/http-activator/activator/test/internal/local"
)

const (
	upgrade  = "GET / HTTP/1.1\r\nHost: {host}\r\nconnection: keep-alive, Upgrade\r\nupgrade: echo\r\n\r\n"
	switched = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"
)

func expectPiece(t *testing.T, stream io.Reader, piece string) {
	t.Helper()
	got := make([]byte, len(piece))
	_, err := io.ReadFull(stream, got)
	require.NoError(t, err)
	require.Equal(t, piece, string(got))
}

// Each step waits for the one before to arrive, so any buffering is a hang.
func TestStreamsPassPieceByPiece(t *testing.T) {
	download := func(head string, frame func(string) string) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			client := s.open(get)
			app := s.accept()
			app.Message()
			app.Send(head)
			response := client.Head()
			for _, piece := range []string{"data: 1\n\n", "x", "data: 2\n\n"} {
				app.Send(frame(piece))
				expectPiece(t, response.Stream, piece)
			}
			client.Hangup()
			app.ExpectEnd()
		}
	}
	bothWays := func(framing string, frame func(string) string, end string) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			client := s.open("POST / HTTP/1.1\r\nHost: {host}\r\n" + framing + "\r\n\r\n")
			app := s.accept()
			request := app.Head()
			client.Send(frame("a"))
			expectPiece(t, request.Stream, "a")
			app.Send(chunkedReply)
			response := client.Head()
			for _, piece := range []string{"b", "c"} {
				app.Send(chunk(piece))
				expectPiece(t, response.Stream, piece)
				client.Send(frame(piece))
				expectPiece(t, request.Stream, piece)
			}
			client.Send(end)
			require.NoError(t, request.ReadBody())
			app.Send("0\r\n\r\n")
			require.NoError(t, response.ReadBody())
		}
	}
	bare := func(piece string) string { return piece }
	heldAndWarm(t, "", scenarios{
		"events in chunks":        download(chunkedReply, chunk),
		"events until close":      download("HTTP/1.1 200 OK\r\n\r\n", bare),
		"a slow body":             download("HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n", bare),
		"both ways in chunks":     bothWays("Transfer-Encoding: chunked", chunk, "0\r\n\r\n"),
		"both ways with a length": bothWays("Content-Length: 3", bare, ""),
		"an upgrade with early bytes and a half-close": func(t *testing.T, s *site) {
			client := s.open(upgrade + "early")
			app := s.accept()
			request := app.Head()
			assert.Equal(t, []string{"echo"}, request.Values("Upgrade"))
			assert.Regexp(t, "(?i)upgrade", request.Values("Connection"))
			app.Send(switched + "hello")
			assert.Equal(t, []string{"echo"}, client.Head().Values("Upgrade"))
			client.Expect("hello")
			app.Expect("early")
			require.NoError(t, client.Conn.(*net.TCPConn).CloseWrite())
			app.ExpectEnd()
			app.Send("bye")
			app.Hangup()
			client.Expect("bye")
			client.ExpectEnd()
		},
		"a refused upgrade": func(t *testing.T, s *site) {
			client := s.open(upgrade)
			s.answer(withBody("HTTP/1.1 403 Forbidden\r\n", "no"))
			assert.Equal(t, "no", client.Message().Body)
			s.assertNext(client)
		},
	})
}

// Each of these opens a stream, and returns the check that it still works.

func silentHTTP1(request, response string) func(*testing.T, *site) func() {
	return func(_ *testing.T, s *site) func() {
		client := s.open(request)
		app := s.accept()
		app.Head()
		app.Send(response)
		client.Head()
		return func() {
			app.Send(chunk("still here"))
			client.Expect(chunk("still here"))
			if request == upgrade {
				client.Send("me too")
				app.Expect("me too")
			}
		}
	}
}

func silentHTTP2(t *testing.T, s *site) func() {
	replies := s.openStream(s.activator.Request(http.MethodGet, s.Host, "/", nil))
	app := s.accept()
	app.Head()
	app.Send(chunkedReply)
	return func() {
		app.Send(chunk("still here") + "0\r\n\r\n")
		assert.Equal(t, "still here", (<-replies).OK(t))
	}
}

func silentGRPC(t *testing.T, s *site) func() {
	client := dialGRPC(t, s.activator, s.App)
	stream, err := client.FullDuplexCall(client.ctx)
	require.NoError(t, err)
	if s.held {
		s.waitHeld(1)
		s.Start()
	}
	_, err = stream.Header()
	require.NoError(t, err)
	return func() {
		require.NoError(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte("still here")}}))
		response, err := stream.Recv()
		require.NoError(t, err)
		assert.Equal(t, "still here", string(response.GetPayload().GetBody()))
	}
}

func TestNoTimeoutCutsASilentStream(t *testing.T) {
	t.Parallel()
	const everyTimeout = 5 * time.Second
	var sites []*site
	var open []func(*testing.T, *site) func()
	for _, held := range []bool{true, false} {
		sites = append(sites, newSite(t, "events-"+mode(held), held), newSite(t, "upgrade-"+mode(held), held), newSite(t, "http2-"+mode(held), held),
			&site{App: newGRPCApp(t, "grpc-"+mode(held), grpc.NewServer()), t: t, held: held})
		open = append(open, silentHTTP1(get, chunkedReply), silentHTTP1(upgrade, switched), silentHTTP2, silentGRPC)
	}
	serveSites(t, "limits: {headerTimeout: 5s, stallTimeout: 5s, keepAliveTimeout: 5s}\ndefaults: {holdTimeout: 5s, responseTimeout: 5s}", sites...)

	var resume []func()
	for i, s := range sites {
		resume = append(resume, open[i](t, s))
	}
	time.Sleep(everyTimeout + time.Second) // The silence is what is tested.
	for _, step := range resume {
		step()
	}
}

func TestABrokenMessageNeverLooksWhole(t *testing.T) {
	download := func(request, response string) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			client := s.open(request)
			app := s.accept()
			app.Message()
			app.Send(response)
			got := client.Head()
			expectPiece(t, got.Stream, "half")
			app.Hangup()
			err := got.ReadBody()
			require.Error(t, err)
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
			s.activator.WaitLog("the response was cut short", `"`+s.Name+`"`)
			s.assertNext(s.dial())
		}
	}
	upload := func(rest string) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			client := s.open("PUT / HTTP/1.1\r\nHost: {host}\r\n" + rest)
			got := s.accept().Head()
			expectPiece(t, got.Stream, "half")
			client.Hangup()
			err := got.ReadBody()
			require.Error(t, err)
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
			s.assertNext(s.dial())
		}
	}
	heldAndWarm(t, "", scenarios{
		"a response with a length":       download(get, "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf"),
		"a response in chunks":           download(get, chunkedReply+chunk("half")),
		"a response to an HTTP/1.0 peer": download("GET / HTTP/1.0\r\nHost: {host}\r\n\r\n", chunkedReply+chunk("half")),
		"an upload with a length":        upload("Content-Length: 8\r\n\r\nhalf"),
		"an upload in chunks":            upload("Transfer-Encoding: chunked\r\n\r\n" + chunk("half")),
	})
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := (&websocket.Upgrader{Subprotocols: []string{"echo"}}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.Close() }()
	for {
		kind, message, err := socket.ReadMessage()
		if err != nil || socket.WriteMessage(kind, message) != nil {
			return
		}
	}
}

func TestWebSockets(t *testing.T) {
	t.Parallel()
	app := local.NewHTTPApp(t, "app", echoWebSocket)
	a := local.Serve(t, "services:\n"+app.Entry())
	a.ForbidLeaks(app)
	dialer := websocket.Dialer{Subprotocols: []string{"echo"}}

	for _, held := range []bool{true, false} {
		var socket *websocket.Conn
		dialed := make(chan error)
		go func() {
			var err error
			socket, _, err = dialer.DialContext(t.Context(), "ws://"+a.Listen, http.Header{"Host": {app.Host}})
			dialed <- err
		}()
		if held {
			a.WaitHeld(app.Name, 1)
			app.Start()
		}
		require.NoError(t, <-dialed)
		assert.Equal(t, "echo", socket.Subprotocol())
		for _, size := range []int{0, 1, 1 << 20} {
			sent := noise(uint64(size), size)
			require.NoError(t, socket.WriteMessage(websocket.BinaryMessage, []byte(sent)))
			_, got, err := socket.ReadMessage()
			require.NoError(t, err)
			require.True(t, sent == string(got), "a message of %d bytes came back changed", size)
		}
		require.NoError(t, socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(4000, "")))
		_, _, err := socket.ReadMessage()
		assert.True(t, websocket.IsCloseError(err, 4000), err)
		require.NoError(t, socket.Close())
	}

	_, response, err := dialer.DialContext(t.Context(), "ws://"+a.Listen, http.Header{"Host": {app.Host}, "Origin": {"http://other.test"}})
	require.ErrorIs(t, err, websocket.ErrBadHandshake)
	assert.Equal(t, http.StatusForbidden, response.StatusCode)
}
