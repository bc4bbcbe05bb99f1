package early

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// bench is a Session that is handed its pod, and answers that pod's probes.
type bench struct {
	*Session
	t       *testing.T
	passing sync.Map
}

func newBench(t *testing.T) *bench {
	b := &bench{Session: NewSession(nil, nil, zerolog.Nop(), func() {}), t: t}
	transport := prober.Transport
	prober.Transport = b
	t.Cleanup(func() {
		b.probing.Wait()
		prober.Transport = transport
	})
	return b
}

func (b *bench) RoundTrip(request *http.Request) (*http.Response, error) {
	status := http.StatusServiceUnavailable
	if passes, _ := b.passing.Load(request.URL.Path[1:]); passes == true {
		status = http.StatusOK
	}
	return &http.Response{StatusCode: status, Body: http.NoBody}, nil
}

// show has the kubelet report a pod with the containers "app" and "mesh".
func (b *bench) show(meshReady bool) {
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "192.0.2.1"}}
	for _, name := range []string{"app", "mesh"} {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, ReadinessProbe: &corev1.Probe{
			PeriodSeconds: 10, FailureThreshold: 3,
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: name, Port: intstr.FromInt(80)}},
		}})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, running(name))
	}
	pod.Status.ContainerStatuses[1].Ready = meshReady
	b.see(b.t.Context(), pod)
	synctest.Wait()
}

// releasedAfter sets a container's answer, and lets one recheck's time go by.
func (b *bench) releasedAfter(container string, passes bool) bool {
	b.passing.Store(container, passes)
	b.Extend()
	time.Sleep(recheckEvery)
	synctest.Wait()
	return len(b.Released()) > 0
}

func TestAContainerThatTurnsUnreadyIsCheckedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.show(true)
		b.show(false)
		assert.False(t, b.releasedAfter("app", true))
		assert.True(t, b.releasedAfter("mesh", true))
	})
}

func TestSeveralProbesMustPassTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.show(false)
		require.False(t, b.releasedAfter("app", true))
		require.False(t, b.releasedAfter("app", false))
		assert.False(t, b.releasedAfter("mesh", true))
		assert.True(t, b.releasedAfter("app", true))
	})
}

func TestAPodIsTakenBackAtItsFailureThreshold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.show(true)
		for i, passes := range []bool{true, false, false, true, false, false} {
			require.True(t, b.releasedAfter("app", passes), "check %d", i)
		}
		assert.False(t, b.releasedAfter("app", false))
	})
}
