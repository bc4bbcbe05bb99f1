package kube

import (
	"slices"

	"github.com/http-activator/activator/scaler"
)

// Why a Kubernetes Service cannot be woken or idled.
const (
	ReasonServiceMissing  scaler.Reason = "service-missing"
	ReasonNoTarget        scaler.Reason = "no-target"
	ReasonMalformedRecord scaler.Reason = "malformed-record"
	ReasonTargetMissing   scaler.Reason = "target-missing"
	ReasonNotScalable     scaler.Reason = "not-scalable"
	ReasonForbidden       scaler.Reason = "forbidden"
	ReasonScaleRejected   scaler.Reason = "scale-rejected"
	ReasonNoActivity      scaler.Reason = "no-activity-signal"
	ReasonActivityUnknown scaler.Reason = "activity-unknown"
	ReasonNotSteered      scaler.Reason = "not-steered"
)

// Plan is what a wake would do.
type Plan struct {
	Targets []Target
	// Records holds the Service's own, malformed ones too, then its siblings'.
	Records []Record
	// Fault says why there are no Targets.
	Fault *scaler.Fault
}

// sound returns the records that can be acted on.
func (p Plan) sound() []Record {
	return slices.DeleteFunc(slices.Clone(p.Records), func(r Record) bool { return r.Err != nil })
}

func (p Plan) recorded() bool {
	return slices.ContainsFunc(p.Records, func(r Record) bool { return r.Err == nil })
}

// newPlan takes its targets from the records, else from the annotation, else
// from the workloads that the selector picks.
func newPlan(s *service, selected []*workload, records []Record) Plan {
	plan := Plan{Records: records, Targets: recordedTargets(records)}
	if len(plan.Targets) == 0 {
		// One that is up serves the Service. The rest are at zero on purpose,
		// like the idle half of a blue-green pair.
		if slices.ContainsFunc(selected, (*workload).up) {
			selected = slices.DeleteFunc(slices.Clone(selected), func(w *workload) bool { return !w.up() })
		}
		plan.Targets = standingTargets(s, selected)
	}
	for i := range plan.Targets {
		if plan.Targets[i].Replicas == 0 {
			plan.Targets[i].Replicas = s.replicas
		}
	}
	if len(plan.Targets) == 0 {
		plan.Fault = noTarget(s, records)
	}
	return plan
}

// recordedTargets merges records. Where they disagree, the latest is right.
func recordedTargets(records []Record) (targets []Target) {
	records = slices.Clone(records)
	slices.SortStableFunc(records, func(a, b Record) int { return b.IdledAt.Compare(a.IdledAt) })
	for _, record := range records {
		for _, target := range record.Targets {
			if indexOf(targets, target) < 0 {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// standingTargets returns the Service's workloads, with no counts.
func standingTargets(s *service, selected []*workload) (targets []Target) {
	if len(s.targets) > 0 || s.targetErr != nil {
		return slices.Clone(s.targets)
	}
	for _, w := range selected {
		target := w.target()
		if target.Replicas = 0; target.otherwise != nil || indexOf(targets, target) < 0 {
			targets = append(targets, target)
		}
	}
	return targets
}

func noTarget(s *service, records []Record) *scaler.Fault {
	const remedy = "name it in the annotation " + targetAnnotation
	switch {
	case len(records) > 0:
		return scaler.Faultf(ReasonMalformedRecord, "%v", records[0].Err)
	case s.targetErr != nil:
		return scaler.Faultf(ReasonNoTarget, "annotation %s: %v", targetAnnotation, s.targetErr)
	case len(s.selector) == 0:
		return scaler.Faultf(ReasonNoTarget, "Service %s has no selector to find its workload by: %s", s.key, remedy)
	}
	return scaler.Faultf(ReasonNoTarget,
		"no workload that we may list matches the selector of Service %s: create it, or %s", s.key, remedy)
}
