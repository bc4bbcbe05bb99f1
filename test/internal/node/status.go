package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (w *worker) reportWaiting(reason, message string) {
	w.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	w.report()
}

// report writes the Pod's status, if it differs from the API server's.
func (w *worker) report() {
	known := w.pod.Load()
	pods := w.agent.Client.CoreV1().Pods(known.Namespace)
	w.persist(func(ctx context.Context) error {
		pod, err := pods.Get(ctx, known.Name, metav1.GetOptions{})
		if err != nil || pod.UID != known.UID {
			return err
		}
		before := pod.Status.DeepCopy()
		if w.describe(pod); equality.Semantic.DeepEqual(before, &pod.Status) {
			return nil
		}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

func (w *worker) describe(pod *corev1.Pod) {
	status := &pod.Status
	status.Phase, status.HostIP = w.phase, w.agent.IP
	status.StartTime = new(w.began.Rfc3339Copy())
	status.ContainerStatuses = []corev1.ContainerStatus{w.status}
	status.PodIPs = nil
	for _, ip := range w.sandbox.IPs {
		status.PodIP, status.PodIPs = w.sandbox.IPs[0], append(status.PodIPs, corev1.PodIP{IP: ip})
	}

	var reason, message string
	if !w.status.Ready {
		reason, message = "ContainersNotReady", fmt.Sprintf("containers with unready status: [%s]", w.container.Name)
	}
	setCondition(status, corev1.PodInitialized, "", "")
	setCondition(status, corev1.ContainersReady, reason, message)
	for _, gate := range pod.Spec.ReadinessGates {
		if at := findCondition(status, gate.ConditionType); reason == "" && (at < 0 || status.Conditions[at].Status != corev1.ConditionTrue) {
			reason, message = "ReadinessGatesNotReady", fmt.Sprintf("the status of pod readiness gate %q is not \"True\"", gate.ConditionType)
		}
	}
	setCondition(status, corev1.PodReady, reason, message)
}

func findCondition(status *corev1.PodStatus, kind corev1.PodConditionType) int {
	return slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}

// setCondition makes a condition false if there is a reason, and else true.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, reason, message string) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.Now()}
	if reason != "" {
		next.Status = corev1.ConditionFalse
	}
	at := findCondition(status, kind)
	if at < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if status.Conditions[at].Status == next.Status {
		next.LastTransitionTime = status.Conditions[at].LastTransitionTime
	}
	status.Conditions[at] = next
}

// warn leaves a Warning Event on the Pod. Like a kubelet's, it may be lost.
func (w *worker) warn(reason, message string) {
	pod := w.pod.Load()
	_, _ = w.agent.Client.CoreV1().Events(pod.Namespace).Create(w.exists, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: pod.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			FieldPath: "spec.containers{" + w.container.Name + "}",
		},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: "kubelet", Host: Name},
		Count:  1, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
}

// persist repeats a call, through conflicts and outages, while the Pod exists.
func (w *worker) persist(call func(context.Context) error) {
	for pause := 5 * time.Millisecond; w.exists.Err() == nil; pause = min(2*pause, 500*time.Millisecond) {
		if err := call(w.exists); err == nil || apierrors.IsNotFound(err) {
			return
		}
		time.Sleep(pause)
	}
}
