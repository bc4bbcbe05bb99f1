package early

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// check is one container's readiness probe, ready to run.
type check struct {
	address netip.AddrPort
	// get is nil for a TCP probe.
	get             *corev1.HTTPGetAction
	notBefore       time.Time
	timeout, period time.Duration
	// successes and failures are the thresholds.
	successes, failures int
}

// checksOf returns the probes that stand between a pod and readiness. It
// returns false if anything else does, since then only the kubelet can tell.
func checksOf(pod *corev1.Pod, now time.Time) (checks []check, checkable bool) {
	addresses := Addresses(pod)
	if pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning || len(addresses) == 0 || len(pod.Spec.ReadinessGates) > 0 {
		return nil, false
	}
	for _, container := range Lasting(&pod.Spec) {
		status, found := statusOf(pod, container.Name)
		switch {
		case !found || status.State.Running == nil:
			return nil, false
		case container.StartupProbe != nil && !ptr.Deref(status.Started, false):
			return nil, false
		case status.Ready || container.ReadinessProbe == nil:
			continue
		}
		next, ok := newCheck(container, addresses[0], startOf(status, now))
		if !ok {
			return nil, false
		}
		checks = append(checks, next)
	}
	return checks, true
}

func newCheck(container corev1.Container, pod netip.Addr, started time.Time) (check, bool) {
	probe := container.ReadinessProbe
	var port intstr.IntOrString
	// A probe that names a host would have us call wherever a pod's author likes.
	switch {
	case probe.HTTPGet != nil && probe.HTTPGet.Host == "":
		port = probe.HTTPGet.Port
	case probe.TCPSocket != nil && probe.TCPSocket.Host == "":
		port = probe.TCPSocket.Port
	}
	number := PortNumber(port, container)
	return check{
		address:   netip.AddrPortFrom(pod, uint16(number)),
		get:       probe.HTTPGet,
		notBefore: delayed(started, probe.InitialDelaySeconds),
		timeout:   time.Duration(max(probe.TimeoutSeconds, 1)) * time.Second,
		period:    time.Duration(max(probe.PeriodSeconds, 1)) * time.Second,
		successes: int(max(probe.SuccessThreshold, 1)),
		failures:  int(max(probe.FailureThreshold, 1)),
	}, number != 0
}

func delayed(started time.Time, seconds int32) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return started.Add(time.Duration(seconds) * time.Second)
}

// startOf is never early, although the status gives only whole seconds.
func startOf(status corev1.ContainerStatus, now time.Time) time.Time {
	if latest := status.State.Running.StartedAt.Add(time.Second); !status.State.Running.StartedAt.IsZero() && latest.Before(now) {
		return latest
	}
	return now
}

// Lasting returns the containers that count for readiness and for named ports,
// sidecars included.
func Lasting(pod *corev1.PodSpec) []corev1.Container {
	containers := slices.Clone(pod.Containers)
	for _, container := range pod.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			containers = append(containers, container)
		}
	}
	return containers
}

func statusOf(pod *corev1.Pod, container string) (corev1.ContainerStatus, bool) {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if status.Name == container {
			return status, true
		}
	}
	return corev1.ContainerStatus{}, false
}

// instanceOf changes whenever what was probed is no longer what runs.
func instanceOf(pod *corev1.Pod) string {
	instance := fmt.Sprint(pod.UID, pod.Status.PodIP)
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		instance += fmt.Sprint(" ", status.Name, status.RestartCount)
	}
	return instance
}

// relapsed reports whether the kubelet has taken readiness from the pod, or from
// one of its containers.
func relapsed(before, after *corev1.Pod) bool {
	return isReady(before) && !isReady(after) || slices.ContainsFunc(Lasting(&after.Spec), func(c corev1.Container) bool {
		was, _ := statusOf(before, c.Name)
		is, _ := statusOf(after, c.Name)
		return was.Ready && !is.Ready
	})
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Addresses returns a pod's IPs, the one that the kubelet probes first.
func Addresses(pod *corev1.Pod) (addresses []netip.Addr) {
	for _, ip := range append([]corev1.PodIP{{IP: pod.Status.PodIP}}, pod.Status.PodIPs...) {
		if address, err := netip.ParseAddr(ip.IP); err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// PortNumber resolves a port among the containers' named ones. Zero means none.
func PortNumber(port intstr.IntOrString, containers ...corev1.Container) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}
	for _, container := range containers {
		for _, named := range container.Ports {
			if named.Name == port.StrVal {
				return named.ContainerPort
			}
		}
	}
	return 0
}
