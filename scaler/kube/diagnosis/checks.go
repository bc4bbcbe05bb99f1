package diagnosis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/http-activator/activator/scaler"
	"github.com/http-activator/activator/scaler/kube"
	"github.com/http-activator/activator/scaler/kube/steering"
)

func (q *inquiry) checkRecords() {
	for _, record := range q.service.Plan.Records {
		line := RecordLine{FoundOn: placeOf(record), IdledAt: record.IdledAt, Targets: []string{}}
		for _, target := range record.Targets {
			line.Targets = append(line.Targets, fmt.Sprintf("%s to %d", target, target.Replicas))
		}
		switch fault := recordFault(record, q.scaledUp()); {
		case record.Err != nil:
			line.Problem = "malformed"
			q.note(fault, !q.service.HasReadyPod && (!q.service.Wakeable || len(q.service.Plan.Targets) == 0))
		case fault != nil:
			line.Problem = "stale"
			q.warn(fault)
		}
		q.Records = append(q.Records, line)
	}
}

func recordFault(record kube.Record, up bool) *scaler.Fault {
	switch {
	case record.Err != nil:
		return scaler.Faultf(kube.ReasonMalformedRecord, "%v", record.Err)
	case up && time.Since(record.IdledAt) >= kube.StaleAfter:
		return scaler.Faultf(ReasonStaleRecord, "the idle record on %s is stale: its workloads are scaled up", placeOf(record))
	}
	return nil
}

func placeOf(record kube.Record) string {
	if record.OnEndpoints {
		return "Endpoints " + record.Service
	}
	return "Service " + record.Service
}

func (q *inquiry) checkService() {
	service := q.service
	switch {
	case !service.Served:
		q.block(scaler.Faultf(scaler.ReasonNotServed, "the Service is not served: %s", service.Why))
	case service.Paused:
		q.blockIfAsleep(scaler.Faultf(scaler.ReasonPaused, "the Service is paused"))
	case !service.Wakeable && !service.HasReadyPod && !q.scaledUp():
		q.block(scaler.Faultf(scaler.ReasonNotServed, "the Service is not served for waking: it has no idle record and no opt-in"))
	}
	for _, problem := range service.Problems {
		if !slices.ContainsFunc(service.Plan.Records, func(r kube.Record) bool { return errors.Is(problem, r.Err) }) {
			q.warn(scaler.Faultf(ReasonInvalidAnnotation, "%v", problem))
		}
	}
	if fault := service.Plan.Fault; fault != nil && fault.Reason != kube.ReasonMalformedRecord {
		q.blockIfAsleep(fault)
	}
}

// checkTargets blocks only if no target is left: a wake restores those it can.
func (q *inquiry) checkTargets() {
	noneLeft := !slices.ContainsFunc(q.workloads, func(w workload) bool { return w.err == nil })
	for _, w := range q.workloads {
		line := TargetLine{Name: w.target.String(), Desired: w.scale.Desired, Current: w.scale.Current, WakesTo: w.target.Replicas}
		switch fault, definite := errors.AsType[*scaler.Fault](w.err); {
		case w.err == nil:
		case definite && fault.Reason != kube.ReasonForbidden:
			line.Problem = string(fault.Reason)
			q.note(fault, noneLeft && !q.service.HasReadyPod)
		default: // It is the caller who cannot read it, which says nothing of the activator.
			line.Problem = "unreadable"
			q.unchecked(w.err)
		}
		q.Targets = append(q.Targets, line)
	}
	// Admission may judge by who asks, so only the activator's own try tells.
	if detail, refused := q.lastWarned(kube.ReasonScaleRejected); refused && !q.scaledUp() {
		q.blockIfAsleep(scaler.Faultf(kube.ReasonScaleRejected, "the latest wake was refused: %s", detail))
	}
}

func (q *inquiry) checkPods(ctx context.Context) {
	service := q.service.ServiceInfo
	// A ready pod may well listen on a port that it does not declare.
	_, refused := q.lastWarned(scaler.ReasonPortMismatch)
	mismatchBlocks := !q.service.HasReadyPod || refused
	switch ready := slices.IndexFunc(q.pods, isReady); {
	case ready >= 0:
		q.note(portFault(service, "pod "+q.pods[ready].Name, &q.pods[ready].Spec), mismatchBlocks)
		if detail, unreached := q.lastWarned(ReasonPodUnreachable); unreached {
			q.warn(scaler.Faultf(ReasonPodUnreachable, "in the latest wake, %s", detail))
		}
		return
	case len(q.pods) > 0:
		if fault := q.whyNotReady(ctx, q.pods, true); fault != nil {
			q.block(fault)
		} else {
			q.warn(q.whyNotReady(ctx, q.pods, false))
		}
	default:
		q.blockIfAsleep(q.whyNoPod(ctx, service, q.workloads))
	}
	if len(q.workloads) == 1 && q.workloads[0].Spec.Template != nil {
		q.note(portFault(service, q.workloads[0].target.String(), &q.workloads[0].Spec.Template.Spec), mismatchBlocks)
	}
}

func (q *inquiry) checkActivators() {
	steered, namespace := q.steered, q.service.Namespace
	var listed []netip.Addr
	for _, slice := range steered.Slices {
		listed = append(listed, slice.Addresses...)
	}
	switch {
	case steered.ReplicasUnknown:
		q.unchecked(errors.New("you may not list Leases, so live activators were not looked for (try --lease-namespace)"))
	case len(steered.Replicas) == 0 && len(listed) > 0:
		q.blockIfAsleep(scaler.Faultf(ReasonNoActivator, "no live activator serves namespace %s, and our slice still lists %v", namespace, listed))
	case len(steered.Replicas) == 0:
		q.blockIfAsleep(scaler.Faultf(ReasonNoActivator, "no live activator serves namespace %s", namespace))
	case len(steered.Addresses) > 0 && q.service.Served && !q.service.HasReadyPod && len(listed) == 0:
		q.block(scaler.Faultf(kube.ReasonNotSteered, "the Service is not steered, so only a router with the activator as its fallback reaches it: %s", q.whyNotSteered()))
	}
}

func (q *inquiry) whyNotSteered() string {
	if q.steered.Released {
		return "`activator release` has stopped the replicas from steering"
	}
	return cmp.Or(steering.Unsteerable(q.service.ServiceInfo), "our EndpointSlice lists no replica")
}

// steerable reports whether callers by cluster IP would reach an activator.
func (q *inquiry) steerable() bool {
	steers := len(q.steered.Addresses) > 0 || q.steered.ReplicasUnknown && len(q.steered.Slices) > 0
	return steers && steering.Unsteerable(q.service.ServiceInfo) == ""
}
