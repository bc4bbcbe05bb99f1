package kube

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/routes"
)

// facts is what the catalog knows of one Service at one moment.
type facts struct {
	*service
	optedIn bool
	plan    Plan
	// selected holds the workloads that the selector picks, and behind also
	// those that the plan names.
	selected, behind []*workload
	// planned holds the workloads that the plan names.
	planned []*workload
	// opaque is set if the plan names a workload whose count the cache lacks.
	opaque bool
	slices []*slice
}

// facts returns nil if there is no such Service.
func (c *catalog) facts(key types.NamespacedName) *facts {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.services[key]
	if s == nil {
		return nil
	}
	f := &facts{
		service:  s,
		optedIn:  s.consent == given || s.consent == inherited && c.optedIn[key.Namespace],
		selected: c.selectedBy(s),
		slices:   slices.Clone(c.currentSlices(key)),
	}
	records := c.recordsOn(key.Namespace, key.Name)
	shared := append(recordedTargets(records), s.targets...)
	for _, w := range f.selected {
		shared = append(shared, w.self, w.target())
	}
	f.plan = newPlan(s, f.selected, append(records, c.siblingRecords(s, shared)...))
	for _, target := range f.plan.Targets {
		// An operator's other workloads say nothing of the one that is selected.
		found := c.workloadsAt(cmp.Or(target.otherwise, &target).in(key.Namespace))
		_, watched := target.known()
		f.opaque = f.opaque || len(found) == 0 && !watched || c.risen[target.in(key.Namespace)]
		f.planned = append(f.planned, found...)
	}
	f.behind = append(slices.Clone(f.selected), f.planned...)
	return f
}

// up reports whether pods are meant to run, ready or not.
func (f *facts) up() bool {
	if len(f.behind) == 0 || f.opaque {
		return slices.ContainsFunc(f.behind, (*workload).up) || f.staffed(false)
	}
	return slices.ContainsFunc(f.behind, (*workload).up)
}

// zero reports whether no pod is meant to run. It is not the opposite of up: a
// count may be unknown.
func (f *facts) zero() bool {
	return len(f.behind) > 0 && !f.opaque && !slices.ContainsFunc(f.behind, (*workload).up)
}

// staffed reports whether a slice, of ours or of the pods, has an endpoint.
func (f *facts) staffed(ours bool) bool {
	return slices.ContainsFunc(f.slices, func(s *slice) bool { return s.ours == ours && s.staffed })
}

func (f *facts) steered() bool {
	return slices.ContainsFunc(f.slices, func(s *slice) bool { return s.ours })
}

// doomed reports whether an endpoint that looks ready is about to go.
func (f *facts) doomed(e endpoint) bool {
	return f.zero() && slices.ContainsFunc(f.behind, func(w *workload) bool { return w.mayRun(e) })
}

// excluded returns why the Service can never be served, or "".
func (f *facts) excluded() string {
	switch {
	case f.consent == refused:
		return "it opts out with the annotation " + enabledAnnotation
	case f.externalName:
		return "it is an ExternalName Service, which has no pods"
	}
	return ""
}

// served says whether requests may be forwarded, and why. woken is set if the
// Service is known to have had a record or a slice of ours.
func (f *facts) served(woken bool) (bool, string) {
	switch {
	case f.excluded() != "":
		return false, f.excluded()
	case f.consent == given:
		return true, "it is opted in"
	case f.optedIn:
		return true, "its namespace is opted in"
	case len(f.plan.Records) > 0 && f.plan.Records[0].Service == f.key.Name:
		return true, "it was idled"
	case len(f.plan.Records) > 0:
		return true, "it shares a workload with Service " + f.plan.Records[0].Service + ", which was idled"
	case woken:
		return true, "it was idled before, and routers may still send to us"
	}
	return false, "it is not opted in, and has no idle record"
}

func (f *facts) info(woken bool) ServiceInfo {
	info := ServiceInfo{
		Namespace: f.key.Namespace, Name: f.key.Name, UID: f.uid, Selector: f.selector,
		Ports: f.resolvedPorts(), IPFamilies: f.families, Headless: f.headless, ExternalName: f.externalName,
		OptedIn: f.optedIn, Paused: f.paused,
	}
	info.Served, info.Why = f.served(woken)
	info.Wakeable = info.Served && (f.optedIn || f.plan.recorded())
	return info
}

// policy also returns all that is wrong with the Service's annotations.
func (f *facts) policy(defaults routes.Policy) (routes.Policy, []error) {
	policy, problems := defaults.Annotated(f.key.Namespace, f.annotations)
	problems = append(problems, f.problems...)
	for _, record := range f.plan.Records {
		if record.Err != nil {
			problems = append(problems, record.Err)
		}
	}
	return policy, problems
}
