package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The reasons of the Events that we leave on a Service.
const (
	eventWoken             = "Woken"
	eventIdled             = "Idled"
	eventWakeFailed        = "WakeFailed"
	eventWakeStuck         = "WakeStuck"
	eventNotIdled          = "NotIdled"
	eventInvalidAnnotation = "InvalidAnnotation"
)

const longestMessage = 1024

// newEvent makes an Event of its own for each occasion. client-go's recorder
// would merge repeats and drop bursts, and each wake must leave its trace.
func newEvent(s *service, identity, reason, message string) *corev1.Event {
	now, kind := metav1.Now(), corev1.EventTypeWarning
	if reason == eventWoken || reason == eventIdled {
		kind = corev1.EventTypeNormal
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.key.Namespace,
			Name:      fmt.Sprintf("%s.%x%s", s.key.Name, now.UnixNano(), strings.ToLower(rand.Text()[:4])),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Service", Namespace: s.key.Namespace, Name: s.key.Name, UID: s.uid,
		},
		Type: kind, Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), longestMessage)], ""),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Source:              corev1.EventSource{Component: ManagedBy},
		ReportingController: ManagedBy, ReportingInstance: identity,
	}
}

// writeEvent may be called again after an error: the name keeps it single.
func (c *cluster) writeEvent(ctx context.Context, event *corev1.Event) error {
	_, err := c.client.Typed.CoreV1().Events(event.Namespace).Create(ctx, event.DeepCopy(), metav1.CreateOptions{DryRun: c.dryRun})
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return c.writeError("write an Event", err)
}

func wokenMessage(targets []Target, cause string) string {
	return "Scaled " + Describe(targets, "%s from 0 to %d") + " for " + cause
}

// event leaves an Event in the background.
func (c *Controller) event(s *service, reason, message string) {
	event := newEvent(s, c.options.Identity, reason, message)
	c.chores.add(s.key, func(ctx context.Context, _ bool) error { return c.writeEvent(ctx, event) })
}
