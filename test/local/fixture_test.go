// Package local_test drives the built binary with backends on this machine.
package local_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/local"
	"github.com/http-activator/activator/test/internal/testenv"
)

var buildSample = sync.OnceValues(func() (string, error) { return testenv.Build("cmd/sample", false) })

// sample is the sample application, as a real process on an address of its own.
type sample struct{ program, address string }

func newSample(t *testing.T) sample {
	program, err := buildSample()
	require.NoError(t, err)
	return sample{program: program, address: local.ReserveAddress(t)}
}

func (s sample) args() []string { return []string{s.program, "--listen", s.address, "--startup", "0s"} }

// inShell returns the application's command line, for a script.
func (s sample) inShell() string { return "'" + strings.Join(s.args(), "' '") + "'" }

// entry returns a service named app, whose process is the application.
func (s sample) entry(settings ...string) string {
	return local.Entry("app", s.address, append(settings, "process: {command: "+list(s.args()...)+"}")...)
}

func list(items ...string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func shell(script string, args ...any) string { return list("sh", "-c", fmt.Sprintf(script, args...)) }

// pidOf returns the process that gave the sample application's answer.
func pidOf(t *testing.T, reply local.Reply) int {
	t.Helper()
	match := regexp.MustCompile(`process (\d+)`).FindStringSubmatch(reply.OK(t))
	require.NotNil(t, match, reply.Body)
	pid, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return pid
}

// notes returns the words that scripts have written to a file beside the configuration.
func notes(a *local.Activator, name string) []string {
	content, _ := os.ReadFile(filepath.Join(filepath.Dir(a.ConfigFile), name))
	return strings.Fields(string(content))
}

// notedPID waits until a script has written a process id to that file.
func notedPID(t *testing.T, a *local.Activator, name string) int {
	t.Helper()
	testenv.Until(t, "a process id in "+name, func() bool { return len(notes(a, name)) > 0 })
	pid, err := strconv.Atoi(notes(a, name)[0])
	require.NoError(t, err)
	return pid
}

// running is false for a zombie too: not every container's process 1 collects them.
func running(t *testing.T, pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	if _, err := os.Stat("/proc/self"); err == nil {
		return false
	}
	state, _ := exec.Command(testenv.Tool(t, "ps"), "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return len(state) > 0 && state[0] != 'Z'
}

func waitGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		testenv.Until(t, fmt.Sprint("process ", pid, " to end"), func() bool { return !running(t, pid) })
	}
}

func writeFile(t *testing.T, content string) string {
	return testenv.WriteFile(t, "activator.yaml", []byte(content))
}

// echoApp returns a stopped application, and what it is going to see.
func echoApp(t *testing.T, name string) (*local.App, *local.Recorder) {
	seen := new(local.Recorder)
	return local.NewHTTPApp(t, name, seen.Echo), seen
}
