package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// mostPods is enough to meet every owner of a Service's pods.
const mostPods = 500

// idleCandidates returns the workloads that idling a Service is about. One of a
// kind that is not watched is found through its pods.
func (c *cluster) idleCandidates(ctx context.Context, f *facts) ([]Target, error) {
	targets := standingTargets(f.service, f.selected)
	if len(targets) == 0 && f.targetErr == nil && len(f.selector) > 0 {
		pods, err := c.client.Typed.CoreV1().Pods(f.key.Namespace).
			List(ctx, metav1.ListOptions{LabelSelector: labels.Set(f.selector).String(), Limit: mostPods})
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, c.writeError("list the pods of Service "+f.key.String(), err)
		}
		for i := 0; err == nil && i < len(pods.Items); i++ {
			// A ReplicaSet that was not selected is a Deployment's, which would undo us.
			if owner := ownerOf(&pods.Items[i]); owner != nil && owner.Kind != replicaSets.kind {
				targets = withTarget(targets, *owner)
			}
		}
	}
	if len(targets) == 0 {
		targets = recordedTargets(f.plan.Records)
	}
	if len(targets) == 0 {
		return nil, noTarget(f.service, nil)
	}
	return targets, nil
}
