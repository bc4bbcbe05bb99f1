package local_test

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/local"
	"github.com/http-activator/activator/test/internal/testenv"
)

func TestEditsGoodAndBadDropNoHeldRequest(t *testing.T) {
	t.Parallel()
	kept, _ := echoApp(t, "kept")
	removed, _ := echoApp(t, "removed")
	added, _ := echoApp(t, "added")
	movedFrom, _ := echoApp(t, "moved")
	movedTo, _ := echoApp(t, "moved")
	a := local.Serve(t, "services:\n"+kept.Entry()+removed.Entry()+movedFrom.Entry())
	a.ForbidLeaks(kept, removed, added, movedTo)
	var replies []<-chan local.Reply
	for _, app := range []*local.App{kept, removed, movedFrom} {
		replies = append(replies, a.Post(app.Host, "/", "held"))
		a.WaitHeld(app.Name, 1)
	}

	for _, bad := range [][2]string{
		{"services:\n" + added.Entry("holdTimeout: 30"), "activator.yaml:5: services[0].holdTimeout"},
		{"services: [", "not YAML"},
		{"", "the file is empty"},
	} {
		require.NoError(t, os.WriteFile(a.ConfigFile, []byte(bad[0]), 0o600))
		a.WaitLog("kept the old one", bad[1])
		(<-a.Get(added.Host, "/")).Ours(t, http.StatusNotFound, "no-route")
	}
	require.NoError(t, os.Remove(a.ConfigFile))
	a.WaitLog("kept the old one", "no such file")
	assert.EqualValues(t, 3, a.Metric("activator_held_requests"))

	a.Rewrite("limits: {memory: 1MiB}\nservices:\n" + kept.Entry("maxHeld: 1") + added.Entry() + movedTo.Entry())
	a.WaitLog("reloaded")
	(<-a.Get(removed.Host, "/")).Ours(t, http.StatusNotFound, "no-route")
	(<-a.Get(kept.Host, "/")).Ours(t, http.StatusServiceUnavailable, "service-full")
	replies = append(replies, a.Post(added.Host, "/", "held"))
	for _, app := range []*local.App{kept, removed, added, movedTo} {
		app.Start()
	}
	for _, reply := range replies {
		assert.Equal(t, "held", (<-reply).OK(t))
	}
}

func TestAReloadRestartsOnlyAProcessWhoseBackendChanged(t *testing.T) {
	t.Parallel()
	s := newSample(t)
	a := local.Serve(t, "services:\n"+s.entry())
	reloads := 0
	reload := func(config string) {
		a.Rewrite(config)
		reloads++
		testenv.UntilEqual(t, "the reloads", reloads, func() int { return len(a.Logs("reloaded")) })
	}
	first := pidOf(t, <-a.Get("app.test", "/"))

	reload("services:\n" + s.entry("holdTimeout: 100s", "paths: /only"))
	assert.Equal(t, first, pidOf(t, <-a.Get("app.test", "/only/this")))
	(<-a.Get("app.test", "/only-not")).Ours(t, http.StatusNotFound, "no-route")

	reload("services:\n" + s.entry("readiness: {path: /healthz}"))
	assert.False(t, running(t, first))
	second := pidOf(t, <-a.Get("app.test", "/"))

	reload("services: []")
	waitGone(t, second)
}

func TestASwappedSymlinkReloadsAndWarnsOfWhatNeedsARestart(t *testing.T) {
	t.Parallel()
	app, _ := echoApp(t, "app")
	app.Start()
	a := local.Serve(t, "{}")
	data := filepath.Join(filepath.Dir(a.ConfigFile), "..data")
	link := func(target, name string) {
		require.NoError(t, os.Symlink(target, name+".new"))
		require.NoError(t, os.Rename(name+".new", name))
	}
	link(filepath.Dir(writeFile(t, "services: []")), data)
	link("..data/activator.yaml", a.ConfigFile)
	a.WaitLog("reloaded")

	link(filepath.Dir(writeFile(t, "backendCA: "+local.NewCertificate(t, "ca").CertFile+"\nservices:\n"+app.Entry())), data)
	a.WaitLog("reloaded", `"services":1`)
	(<-a.Get(app.Host, "/")).OK(t)
	assert.Equal(t, `["backendCA"]`, a.WaitLog("after a restart").Field("keys"))
}

func TestSIGHUPReadsTheFilesThatTheConfigurationNames(t *testing.T) {
	t.Parallel()
	app, _ := echoApp(t, "app")
	page := writeFile(t, "<p>first</p>")
	a := local.Serve(t, "waitingPage: "+page+"\nservices:\n"+app.Entry("waitingPageAfter: 1ms"))
	browse := func() string {
		request := a.Request(http.MethodGet, app.Host, "/", nil)
		request.Header = http.Header{"Accept": {"text/html"}, "Sec-Fetch-Mode": {"navigate"}, "Sec-Fetch-Dest": {"document"}}
		return (<-local.Go(request)).Body
	}
	assert.Contains(t, browse(), "first")

	require.NoError(t, os.WriteFile(page, []byte("<p>second</p>"), 0o600))
	a.Signal(syscall.SIGHUP)
	a.WaitLog("reloaded")
	assert.Contains(t, browse(), "second")
}
