package local_test

import (
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/local"
	"github.com/http-activator/activator/test/internal/testenv"
)

const quietTime = 500 * time.Millisecond

// serveIdling serves an App whose down command leaves a note.
func serveIdling(t *testing.T, app *local.App, settings ...string) (a *local.Activator, idled func() bool) {
	a = local.Serve(t, "services:\n"+local.Entry(app.Name, app.Address,
		append(settings, "idleAfter: "+quietTime.String(), `exec: {up: ["true"], down: `+shell("echo down >> downs")+"}")...))
	return a, func() bool { return len(notes(a, "downs")) > 0 }
}

func TestHeldRequestsAndOpenStreamsAreActivity(t *testing.T) {
	t.Parallel()
	end := make(chan struct{})
	app := local.NewHTTPApp(t, "app", func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		<-end
	})
	a, idled := serveIdling(t, app)

	client := local.Dial(t, a.Listen)
	client.Send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
	a.WaitHeld(app.Name, 1)
	assert.Never(t, idled, 3*quietTime, quietTime/10, "while a request is held")
	app.Start()
	stream := client.Head()
	assert.Never(t, idled, 3*quietTime, quietTime/10, "while a stream is open")

	ended := time.Now()
	close(end)
	require.NoError(t, stream.ReadBody())
	testenv.Until(t, "the service to be idled, though the connection is open", idled)
	assert.GreaterOrEqual(t, time.Since(ended), quietTime)
}

func TestAServiceGetsItsFullQuietTimeOnceItIsUp(t *testing.T) {
	t.Parallel()
	app, _ := echoApp(t, "app")
	_, idled := serveIdling(t, app)
	assert.Never(t, idled, 2*quietTime, quietTime/10, "while it is down")

	started := time.Now()
	app.Start()
	testenv.Until(t, "the service to be idled", idled)
	assert.GreaterOrEqual(t, time.Since(started), quietTime)
}

func TestASlowStartIsNotIdledAfterItsClientHasLeft(t *testing.T) {
	t.Parallel()
	s := newSample(t)
	a := local.Serve(t, "services:\n"+local.Entry("app", s.address, "idleAfter: "+quietTime.String(),
		"process: {command: "+shell("sleep 2; exec %s", s.inShell())+"}"))
	client := local.Dial(t, a.Listen)
	client.Send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
	a.WaitLog("woke the service")
	client.Hangup()

	a.WaitLog("idled the service")
	a.WaitLog(`"message":"output"`, "listening on")
}

func TestAMonitorDoesNotKeepAServiceAwake(t *testing.T) {
	t.Parallel()
	a := local.Serve(t, "services:\n"+newSample(t).entry("idleAfter: "+quietTime.String(), "noWake: {path: /healthz, status: 299}"))
	pid := pidOf(t, <-a.Get("app.test", "/"))
	testenv.UntilEqual(t, "the monitor's status", 299, func() int { return (<-a.Get("app.test", "/healthz")).Status })
	waitGone(t, pid)
	assert.Equal(t, 1, a.Wakes("app"))
}

func TestRequestsThatRaceWithIdlingAreAllAnswered(t *testing.T) {
	t.Parallel()
	a := local.Serve(t, "services:\n"+newSample(t).entry("idleAfter: 5ms"))
	a.ForbidLeaks()
	var clients sync.WaitGroup
	for client := range 2 {
		clients.Go(func() {
			for i := range 100 {
				time.Sleep(time.Duration(i%(17+client)) * time.Millisecond) // To land on each step of the idling.
				reply := <-a.Post("app.test", "/"+strconv.Itoa(i), "x")
				assert.Equal(t, http.StatusOK, reply.Status, "%+v", reply)
			}
		})
	}
	clients.Wait()
	a.WaitState("app", "idle")
	(<-a.Get("app.test", "/")).OK(t)
	assert.Greater(t, a.Wakes("app"), 1)
}
