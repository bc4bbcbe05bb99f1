package diagnosis

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/http-activator/activator/scaler"
	"github.com/http-activator/activator/scaler/kube"
	"github.com/http-activator/activator/scaler/kube/steering"
)

// checkPermissions asks the API server what the replicas may do. Where the
// caller cannot ask that, a wake that has just been refused tells as much.
func (q *inquiry) checkPermissions(ctx context.Context) {
	asked := map[string]bool{}
	for _, replica := range q.steered.Replicas {
		if replica.User == "" || asked[replica.User] {
			continue
		}
		if err := q.reviewScaling(ctx, replica); err != nil {
			q.unchecked(fmt.Errorf("cannot review the activator's permissions: %w", err))
			break
		}
		asked[replica.User] = true
	}
	if detail, refused := q.lastWarned(kube.ReasonForbidden); refused && len(asked) == 0 {
		q.blockIfAsleep(scaler.Faultf(kube.ReasonForbidden, "the latest wake was missing a permission: %s", detail))
	}
}

func (q *inquiry) reviewScaling(ctx context.Context, replica steering.Profile) error {
	for _, w := range q.workloads {
		if w.scale.Resource.Empty() {
			continue
		}
		for _, verb := range []string{"update", "get"} {
			allowed, err := q.mayScale(ctx, replica, verb, w.scale)
			if err != nil {
				return err
			}
			if !allowed {
				q.blockIfAsleep(scaler.Faultf(kube.ReasonForbidden, "%s has no permission to %s %s/scale, which waking %s takes",
					replica.User, verb, w.scale.Resource.GroupResource(), w.target))
				break
			}
		}
	}
	return nil
}

func (q *inquiry) mayScale(ctx context.Context, replica steering.Profile, verb string, scale kube.Scale) (bool, error) {
	namespace := q.service.Namespace
	review, err := q.client.Typed.AuthorizationV1().LocalSubjectAccessReviews(namespace).Create(ctx, &authorizationv1.LocalSubjectAccessReview{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace},
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: replica.User, Groups: replica.Groups,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: verb, Name: scale.Target.Name,
				Group: scale.Resource.Group, Resource: scale.Resource.Resource, Subresource: "scale",
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
