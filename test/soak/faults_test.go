package soak

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
	"github.com/http-activator/activator/test/internal/traffic"
)

const idled = "Services idled"

// faults are begun one at a time. Their effects overlap.
type faults struct {
	t        *testing.T
	ns       *cluster.Namespace
	services []*service
	replicas *replicas
	load     *traffic.Load
	deaths   deaths
	done     map[string]int
	turn     int
}

func (f *faults) inflictFor(duration time.Duration) {
	small := []func(){f.idleWithOC, f.killPod, f.idleWithActivator, f.deletePod, f.killPod}
	round := slices.Concat(small, []func(){f.rollReplica}, small, []func(){f.restartAPIServer}, small, []func(){f.rollReplica})
	for step, end := 0, time.Now().Add(duration); step < len(round) || time.Now().Before(end); step++ {
		f.load.WaitMore(perSecond / 2)
		round[step%len(round)]()
	}
	for _, s := range f.services {
		testenv.Until(f.t, s.Name+" to recover", func() bool { return s.settledPods() != nil })
	}
}

// settledPods returns nil while the Service is recovering from a fault.
func (s *service) settledPods() []corev1.Pod {
	pods := s.Pods()
	unsettled := func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning
	}
	if len(pods) != s.replicas || slices.ContainsFunc(pods, unsettled) || s.Replicas() != s.replicas {
		return nil
	}
	return pods
}

// victim picks the next Service that is whole, and counts the fault.
func (f *faults) victim(fault string) (s *service, pods []corev1.Pod) {
	testenv.Until(f.t, "a Service that has recovered", func() bool {
		// The stride shares no factor with the number of Services.
		f.turn += 7
		s = f.services[f.turn%len(f.services)]
		pods = s.settledPods()
		return pods != nil
	})
	f.note(fault, s.Name)
	return s, pods
}

func (f *faults) note(fault, subject string) {
	f.done[fault]++
	f.t.Logf("%s, after %d answers: %s %s", time.Now().Format(time.StampMilli), f.load.Finished(), fault, subject)
}

// sleeper picks a Service to idle.
func (f *faults) sleeper() *service {
	s, pods := f.victim(idled)
	for _, pod := range pods {
		f.deaths.expect(f.t, s.Name, pod, linger)
	}
	return s
}

func (f *faults) idleWithOC() {
	s := f.sleeper()
	s.WaitEndpoints(s.replicas)
	f.ns.OC("idle", s.Name)
}

func (f *faults) idleWithActivator() { f.idle(f.sleeper()) }

func (f *faults) idle(s *service) {
	result := f.ns.RunActivator("idle", s.Name)
	require.Zero(f.t, result.ExitCode, result.Stderr)
}

func (f *faults) deletePod() { f.removePod("pods deleted", 30) }

func (f *faults) killPod() { f.removePod("pods killed", 0) }

func (f *faults) removePod(fault string, graceSeconds int64) {
	s, pods := f.victim(fault)
	f.deaths.expect(f.t, s.Name, pods[0], min(linger, time.Duration(graceSeconds)*time.Second))
	require.NoError(f.t, f.ns.Client.CoreV1().Pods(f.ns.Name).Delete(f.t.Context(), pods[0].Name, metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds}))
}

// whileHolding runs a fault while every replica holds requests.
func (f *faults) whileHolding(fault func()) {
	s := f.sleeper()
	s.Shut(podapp.Start)
	f.idle(s)
	for _, replica := range f.replicas.live() {
		replica.WaitService(s.Key, "to hold requests", func(status binary.Service) bool { return status.Held > 0 })
	}
	fault()
	s.Open(podapp.Start)
}

func (f *faults) rollReplica() {
	f.whileHolding(func() {
		f.note("replicas replaced", f.replicas.live()[0].IP)
		f.replicas.replaceOldest()
	})
}

func (f *faults) restartAPIServer() {
	f.whileHolding(func() {
		f.note("API server restarts", "")
		f.ns.StopAPIServer()
		f.load.WaitMore(perSecond)
		f.ns.StartAPIServer()
	})
}
