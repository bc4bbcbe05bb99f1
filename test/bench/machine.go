package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/process"
	"github.com/http-activator/activator/test/internal/testenv"
)

// The proxy being measured has one core to itself. Load and backend share another.
const proxyCore, loadCore = "0", "1"

const descriptorLimit = 20000

// limitDescriptors gives every peer the same limit, whatever the shell's is.
func limitDescriptors() error {
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptorLimit, Max: descriptorLimit}); err != nil {
		return fmt.Errorf("ulimit -Hn must be at least %d: %w", descriptorLimit, err)
	}
	return nil
}

// prepareLoopback also confines this program, and what it starts, to loadCore.
func prepareLoopback(t testenv.T) {
	process.Output(t, exec.Command(testenv.Tool(t, "ip"), "link", "set", "lo", "up"))
	cluster.SkipTimeWait(t)
	pin(t, os.Getpid(), loadCore)
	t.Cleanup(func() { pin(t, os.Getpid(), fmt.Sprint("0-", runtime.NumCPU()-1)) })
}

func pin(t testenv.T, pid int, cores string) {
	process.Output(t, exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cores, strconv.Itoa(pid)))
}

func onCore(core, program string, args ...string) *exec.Cmd {
	return exec.Command("taskset", append([]string{"--cpu-list", core, program}, args...)...)
}

// cpuTime returns the time that a process's threads have run, in user and kernel.
func cpuTime(t testenv.T, pid int) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	require.NoError(t, err)
	require.NotEmpty(t, threads)
	for _, thread := range threads {
		total += time.Duration(number(t, readFile(t, thread), `^(\d+)`))
	}
	return total
}

// residentKiB returns a process's resident memory: now, and at its peak.
func residentKiB(t testenv.T, pid int) (now, peak float64) {
	status := readFile(t, fmt.Sprintf("/proc/%d/status", pid))
	return number(t, status, `VmRSS:\s+(\d+)`), number(t, status, `VmHWM:\s+(\d+)`)
}

func readFile(t testenv.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func writeFile(t testenv.T, content string) string {
	return testenv.WriteFile(t, "config", []byte(content))
}

func find(t testenv.T, text, pattern string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "no %s in %s", pattern, text)
	return match[1]
}

func number(t testenv.T, text, pattern string) float64 {
	value, err := strconv.ParseFloat(find(t, text, pattern), 64)
	require.NoError(t, err)
	return value
}

func describeMachine(t testenv.T) string {
	processor := runtime.GOARCH
	if _, rest, found := strings.Cut(readFile(t, "/proc/cpuinfo"), "model name"); found {
		processor = find(t, rest, `: (.*)`)
	}
	return fmt.Sprintf("%d cores of %s, %s, HAProxy %s, nginx %s", runtime.NumCPU(), processor, runtime.Version(),
		find(t, process.Output(t, exec.Command(testenv.Tool(t, "haproxy"), "-v")), `version ([\d.]+)`),
		find(t, process.Run(t, exec.Command(testenv.Tool(t, "nginx"), "-v")).Stderr, `/([\d.]+)`))
}
