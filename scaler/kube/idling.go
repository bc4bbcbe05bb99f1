package kube

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// errOvertaken says that someone else is idling the Service just now.
var errOvertaken = errors.New("someone else is idling it")

// idling is one scale to zero. Records come first, so that a workload is never
// at zero with nothing to wake it by.
type idling struct {
	*cluster
	namespace string
	// targets are up, and have their present counts.
	targets []Target
	// shares gives each Service in front of the targets its part of them.
	shares map[string][]Target
	// yields makes it give way to another's new record, instead of replacing it.
	yields  bool
	written []overwrite
	// fates holds the error of each target's scale-down, once that has been tried.
	fates map[ref]error
}

type overwrite struct {
	record Record
	before marks
}

func (c *cluster) newIdling(namespace string) *idling {
	return &idling{cluster: c, namespace: namespace, shares: map[string][]Target{}}
}

// trial is the same cluster, with writes that the server checks and does not keep.
func (c *cluster) trial() *cluster {
	return &cluster{client: c.client, catalog: c.catalog, dryRun: []string{metav1.DryRunAll}}
}

// scalable returns those of the candidates that are up, with their counts, if
// the server would let them all be scaled to zero.
func (c *cluster) scalable(ctx context.Context, namespace string, candidates []Target) (up []Target, err error) {
	for _, candidate := range candidates {
		result := c.trial().swapScale(ctx, namespace, candidate, 0)
		if result.err != nil {
			return nil, result.err
		}
		if target := result.Target; result.written {
			up = withTarget(up, Target{Group: target.Group, Kind: target.Kind, Name: target.Name, Replicas: result.Desired})
		}
	}
	return up, nil
}

// include adds workloads of a Service, and every Service in front of them.
func (i *idling) include(s *service, up []Target) *idling {
	for _, target := range up {
		i.targets = withTarget(i.targets, target)
		for _, name := range i.catalog.sharing(s, target) {
			i.shares[name] = withTarget(i.shares[name], target)
		}
	}
	return i
}

func withTarget(targets []Target, target Target) []Target {
	if indexOf(targets, target) >= 0 {
		return targets
	}
	return append(targets, target)
}

// services are in a fixed order, so that of two who idle at once, one wins the
// first Service and with it the rest.
func (i *idling) services() []*service {
	var services []*service
	for _, name := range slices.Sorted(maps.Keys(i.shares)) {
		if s := i.catalog.service(types.NamespacedName{Namespace: i.namespace, Name: name}); s != nil {
			services = append(services, s)
		}
	}
	return services
}

// mark writes the record on every Service, or on none.
func (i *idling) mark(ctx context.Context) error {
	now := time.Now()
	for _, s := range i.services() {
		if err := i.markService(ctx, s, now); err != nil {
			return errors.Join(err, i.undo(ctx))
		}
	}
	return nil
}

func (i *idling) markService(ctx context.Context, s *service, now time.Time) (err error) {
	for range swapAttempts {
		var object *corev1.Service
		if object, err = i.readService(ctx, s.key); err != nil {
			break
		}
		standing := readRecord(s.key.Name, false, object.Annotations)
		if i.yields && standing != nil && now.Sub(standing.IdledAt).Abs() < StaleAfter && standing.namesAny(i.targets) {
			return errOvertaken
		}
		if err = i.overwrite(ctx, object, standing, now); !apierrors.IsConflict(err) {
			break
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return i.writeError("write the idle record of Service "+s.key.String(), err)
}

func (i *idling) overwrite(ctx context.Context, object *corev1.Service, standing *Record, now time.Time) error {
	targets, before := slices.Clone(i.shares[object.Name]), marks{}
	if standing != nil {
		before = standing.written
		for _, target := range standing.Targets {
			targets = withTarget(targets, target) // Idled earlier, and still to be woken.
		}
	}
	written := newMarks(targets, now)
	patch, _ := json.Marshal(map[string]metav1.ObjectMeta{ // Strings cannot fail.
		"metadata": {ResourceVersion: object.ResourceVersion, Annotations: written.annotations()},
	})
	patched, err := i.client.Typed.CoreV1().Services(i.namespace).
		Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: i.dryRun})
	if err == nil {
		i.putLiveService(patched)
	}
	// With no answer, it may have been written all the same.
	if err == nil || i.client.Unreachable(err) {
		i.written = append(i.written, overwrite{Record{Service: object.Name, written: written}, before})
	}
	return err
}

// undo takes the records back, even if ctx has ended.
func (i *idling) undo(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callLimit)
	defer cancel()
	written := i.written
	i.written = nil
	return firstError(together(written, func(o overwrite) error { return i.swapRecord(ctx, i.namespace, o.record, o.before) }))
}

// scaleDown is not cut short by ctx: half an idling is worse than either end.
// Its error is about the records. How the workloads fared, outcome tells.
func (i *idling) scaleDown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callLimit)
	defer cancel()
	i.fates = map[ref]error{}
	var maybeDown []Target
	for n, result := range together(i.targets, func(t Target) swapped { return i.swapScale(ctx, i.namespace, t, 0) }) {
		if i.fates[i.targets[n].in(i.namespace)] = result.err; result.err == nil || result.unsure {
			maybeDown = append(maybeDown, i.targets[n])
		}
	}
	if i.dryRun != nil {
		return nil
	}
	// A Service that keeps all its pods loses its record again.
	i.written = slices.DeleteFunc(i.written, func(o overwrite) bool { return i.loses(o.record.Service, maybeDown) })
	return errors.Join(i.undo(ctx), i.mend(ctx))
}

// loses reports whether a Service is in front of any of the targets.
func (i *idling) loses(service string, targets []Target) bool {
	return Record{Targets: i.shares[service]}.namesAny(targets)
}

// outcome returns those of the targets that were scaled down, and why one was not.
func (i *idling) outcome(targets []Target) (down []Target, refusal error) {
	for _, target := range targets {
		if err, tried := i.fates[target.in(i.namespace)]; err != nil {
			refusal = err
		} else if tried {
			down = append(down, target)
		}
	}
	return down, refusal
}

// mend writes a record again if it was cleared on the way, by a waker that took
// it for the one before.
func (i *idling) mend(ctx context.Context) error {
	i.yields = false
	for _, s := range i.services() {
		object, err := i.readService(ctx, s.key)
		if err != nil || marksOf(object.Annotations).targets != "" {
			continue
		}
		if scale, err := i.readScale(ctx, i.namespace, i.shares[s.key.Name][0]); err == nil && scale.Desired == 0 {
			if err := i.markService(ctx, s, time.Now()); err != nil {
				return err
			}
		}
	}
	return nil
}
