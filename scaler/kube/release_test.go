package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANamedTargetPortMayBeASidecars(t *testing.T) {
	spec := corev1.PodSpec{InitContainers: []corev1.Container{
		{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 1}}},
		{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 4180}}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
	}}
	w := newWorld()
	w.addService("web", "app=web", optIn)
	template := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labelSet("app=web")}, Spec: spec}
	deployment := trimWorkload(deployments, new(w.meta("web")), new(int32(0)), template)
	w.putWorkload(deployment.ref(), deployment)

	assert.EqualValues(t, 4180, w.of("web").resolvedPorts()[0].PodPort)
	foreseen := w.of("web").slicesFor(&corev1.Pod{Spec: spec, Status: corev1.PodStatus{PodIP: "10.0.0.1"}})
	require.Len(t, foreseen, 1)
	assert.EqualValues(t, 4180, foreseen[0].port("http"))
}
