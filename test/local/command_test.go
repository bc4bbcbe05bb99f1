package local_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/local"
	"github.com/http-activator/activator/test/internal/testenv"
)

func TestExitCodesAndMessages(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"version", 0, "activator "},
		{"--help", 0, "serve"},
		{"completion bash", 0, "bash completion"},
		{"completion cobol", 2, "cobol"},
		{"sevre", 2, "serve"},
		{"version extra", 2, "extra"},
		{"serve --lisen :1", 2, "--lisen"},
		{"serve --hold-timeout 30", 2, "write 30s"},
		{"serve --listen http://127.0.0.1:1", 2, `"127.0.0.1:1"`},
		{"serve --log-level loud", 2, "debug, info, warn or error"},
		{"serve --tls-cert-file a.pem", 1, "--tls-key-file"},
		{"serve --config absent.yaml", 1, "absent.yaml"},
		{"check", 2, "--config"},
		{"check --config absent.yaml", 1, "absent.yaml"},
		{"run -- true", 2, "--upstream"},
		{"run --upstream 127.0.0.1:1", 2, "then name it"},
		{"run --upstream localhost -- true", 2, "host:port"},
		{"run --upstream localhost:1 --listen :1 -- true", 2, "different ports"},
		{"run --upstream 127.0.0.1:1 -- no-such-program", 1, "no-such-program"},
	} {
		result := binary.Run(t, strings.Fields(c.args)...)
		assert.Equal(t, c.code, result.ExitCode, c.args)
		if c.code == 0 {
			assert.Contains(t, result.Stdout, c.says, c.args)
		} else {
			assert.Contains(t, result.Stderr, c.says, c.args)
		}
	}
}

func TestCheckNamesEveryFault(t *testing.T) {
	t.Parallel()
	path := writeFile(t, `listen: ":9001"
forwardedHeaders: trust
waitingPage: absent.html
tls: {certFile: a.pem}
limits: {maxHeader: 1, memroy: 1MiB}
services:
  - name: shop
    hosts: https://shop.test/
    endpoints: localhost:9001
    exec: {up: ["true"]}
    holdTimeout: 30
`)
	want := [][2]string{
		{"2: forwardedHeaders", "keep, append or replace"},
		{"3: waitingPage", filepath.Join(filepath.Dir(path), "absent.html")},
		{"4: tls", "both certFile and keyFile"},
		{"5: limits.maxHeader", "from 1KiB"},
		{"5: limits.memroy", `did you mean "memory"`},
		{"8: services[0].hosts", `"shop.test"`},
		{"9: services[0].endpoints", "different ports"},
		{"11: services[0].holdTimeout", "30s"},
	}
	result := binary.Run(t, "check", "--config", path)
	assert.Equal(t, 1, result.ExitCode)
	lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
	require.Len(t, lines, len(want), result.Stderr)
	for i, line := range lines {
		assert.Contains(t, line, path+":"+want[i][0]+": ")
		assert.Contains(t, line, want[i][1])
	}

	refused := binary.Run(t, "serve", "--config", path)
	assert.Equal(t, 1, refused.ExitCode)
	assert.Contains(t, refused.Stderr, result.Stderr)
}

func TestTheExamplesPassCheck(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Glob(testenv.Path("deploy", "examples", "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		result := binary.Run(t, "check", "--config", example)
		assert.Zero(t, result.ExitCode, result.Stderr)
	}
}

func TestTheSampleExampleStartsTheSampleApplication(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(testenv.Path("deploy", "examples", "sample.yaml"))
	require.NoError(t, err)
	s, config := newSample(t), string(content)
	for fixed, free := range map[string]string{"127.0.0.1:8080": "127.0.0.1:0", "127.0.0.1:9090": "127.0.0.1:0", "127.0.0.1:9001": s.address} {
		require.Contains(t, config, strconv.Quote(fixed))
		config = strings.ReplaceAll(config, strconv.Quote(fixed), strconv.Quote(free))
	}
	// The file finds the program by a relative path, so both lie as `make run` has them.
	root := t.TempDir()
	path, program := filepath.Join(root, "deploy", "examples", "sample.yaml"), filepath.Join(root, "bin", "sample")
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.MkdirAll(filepath.Dir(program), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	require.NoError(t, os.Symlink(s.program, program))
	a := binary.Start(t, "serve", "--config", path)

	request, err := http.NewRequest(http.MethodGet, a.URL("/"), nil)
	require.NoError(t, err)
	reply := <-local.Go(request)
	assert.Contains(t, reply.OK(t), "Request 1: GET /,")
	assert.True(t, reply.WasHeld())
}

func TestAFileAsPeopleTypeItIsServed(t *testing.T) {
	t.Parallel()
	app, _ := echoApp(t, "app")
	typed := strings.Replace("services:\n"+app.Entry("maxBody: 1 KB"), "[app.test]", "App.Test", 1)
	a := local.Serve(t, "\ufeff"+strings.ReplaceAll(typed, "\n", "\r\n"))

	(<-a.Post(app.Host, "/", strings.Repeat("x", 1025))).Ours(t, http.StatusRequestEntityTooLarge, "body-too-large")
	reply := a.Post(app.Host, "/", strings.Repeat("x", 1024))
	a.WaitHeld(app.Name, 1)
	app.Start()
	assert.Len(t, (<-reply).OK(t), 1024)
}

func TestAPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	squatter, _ := echoApp(t, "squatter")
	squatter.Start()
	for _, flag := range []string{"--listen", "--admin"} {
		result := binary.Run(t, "serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", flag, squatter.Address)
		assert.Equal(t, 1, result.ExitCode)
		for _, part := range []string{squatter.Address, "address already in use", flag} {
			assert.Contains(t, result.Stderr, part)
		}
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	t.Parallel()
	file, variable, flag := local.ReserveAddress(t), local.ReserveAddress(t), local.ReserveAddress(t)
	path := writeFile(t, "admin: 127.0.0.1:0\nlisten: "+file)
	listensOn := func(value string, args ...string) string {
		cmd := binary.Command(t, append([]string{"serve"}, args...)...)
		cmd.Env = append(cmd.Env, "ACTIVATOR_CONFIG="+path, "ACTIVATOR_LISTEN="+value)
		a := binary.Launch(t, cmd).WaitListening()
		assert.Zero(t, a.Stop())
		return a.Listen
	}
	assert.Equal(t, file, listensOn(""))
	assert.Equal(t, variable, listensOn(variable))
	assert.Equal(t, flag, listensOn(variable, "--listen", flag))

	cmd := binary.Command(t, "serve")
	cmd.Env = append(cmd.Env, "ACTIVATOR_MEMORY=lots")
	result := binary.Finish(t, cmd)
	assert.Equal(t, 2, result.ExitCode)
	assert.Contains(t, result.Stderr, "ACTIVATOR_MEMORY")
}

func TestAFlagBeatsTheFilesDefaultsButNotAServicesOwnSetting(t *testing.T) {
	t.Parallel()
	plain, _ := echoApp(t, "plain")
	own, _ := echoApp(t, "own")
	a := local.Serve(t, "defaults: {maxBody: 1MiB}\nservices:\n"+plain.Entry()+own.Entry("maxBody: 10"), "--max-body", "1")
	(<-a.Post(plain.Host, "/", "12345")).Ours(t, http.StatusRequestEntityTooLarge, "body-too-large")
	reply := a.Post(own.Host, "/", "12345")
	a.WaitHeld(own.Name, 1)
	own.Start()
	(<-reply).OK(t)
}

func TestRunFrontsOneCommandForAnyHost(t *testing.T) {
	t.Parallel()
	s := newSample(t)
	a := binary.Start(t, append([]string{"run", "--listen", "127.0.0.1:0", "--upstream", s.address, "--idle-after", "300ms", "--"}, s.args()...)...)
	get := func(host string) local.Reply {
		request, err := http.NewRequest(http.MethodGet, a.URL("/"), nil)
		require.NoError(t, err)
		request.Host = host
		return <-local.Go(request)
	}
	first := get("anything.test")
	assert.True(t, first.WasHeld())
	waitGone(t, pidOf(t, first))

	second := pidOf(t, get("shop"))
	assert.Zero(t, a.Stop())
	assert.False(t, running(t, second))
}
