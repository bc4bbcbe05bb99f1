package soak

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/http-activator/activator/test/internal/node"
	"github.com/http-activator/activator/test/soak/ledger"
)

// lookEvery is well under the time between a Service's requests.
const lookEvery = 5 * time.Millisecond

// deaths notes when pods' processes end. The API server learns that too late,
// and a connection too early: a dying pod closes them one by one.
type deaths struct {
	mu    sync.Mutex
	byPod map[string]*ledger.Death
}

// expect watches a pod that is about to be stopped, and serves for at least
// grace after that. A quick wake can spare a pod, so only the last call counts.
func (d *deaths) expect(t *testing.T, service string, pod corev1.Pod, grace time.Duration) {
	pid := processOf(t, pod)
	death := &ledger.Death{Service: service, Pod: pod.Name, Earliest: time.Now().Add(grace), Killed: grace == 0}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byPod[pod.Name] = death
	go func() {
		for tick := time.Tick(lookEvery); syscall.Kill(pid, 0) == nil; {
			select {
			case <-tick:
			case <-t.Context().Done():
				return
			}
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		death.Gone = time.Now()
	}()
}

// processOf knows a pod's process by the file that its output goes to.
func processOf(t *testing.T, pod corev1.Pod) int {
	logFile := new(node.Agent).LogFile(pod.Namespace, pod.Name)
	entries, err := os.ReadDir("/proc")
	require.NoError(t, err)
	for _, entry := range entries {
		output, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "fd", "1"))
		if pid, err := strconv.Atoi(entry.Name()); err == nil && filepath.Base(output) == logFile {
			return pid
		}
	}
	require.FailNow(t, "no process runs pod "+pod.Name)
	return 0
}

func (d *deaths) all() (list []ledger.Death) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, death := range d.byPod {
		if !death.Gone.IsZero() {
			list = append(list, *death)
		}
	}
	return list
}
