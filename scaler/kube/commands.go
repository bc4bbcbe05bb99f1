package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/http-activator/activator/routes"
	"github.com/http-activator/activator/scaler"
)

const readyPoll = 200 * time.Millisecond

// Outcome is what a command did to one Service.
type Outcome struct {
	Service string
	// Scaled is empty if there was nothing to do. Its counts are those away from zero.
	Scaled []Target
	// Siblings names the other Services that lose their pods, and got the record too.
	Siblings []string
	// Stranded is set if it was at zero already, with nothing that lets a request wake it.
	Stranded bool
	Err      error
}

var errInterrupted = errors.New("interrupted before the scale-down")

// DryRun makes the server check each write of Idle and Wake, and keep none.
func (s *Snapshot) DryRun() { s.dryRun = []string{metav1.DryRunAll} }

// Idle scales the Services' workloads to zero. Where an activator steers, it
// first waits for that to enter their slices, calls settling, and gives routers
// the settle time to follow.
func (s *Snapshot) Idle(ctx context.Context, names []string, settle time.Duration, settling func()) []Outcome {
	i := s.newIdling(s.namespace)
	outcomes := make([]Outcome, len(names))
	for n, name := range names {
		o := &outcomes[n]
		o.Service = name
		if o.Scaled, o.Err = s.include(ctx, i, name); o.Err == nil && len(o.Scaled) == 0 {
			found, _ := s.Inspect(name)
			o.Stranded = !found.Wakeable
		}
	}
	if len(i.targets) == 0 {
		return outcomes
	}
	err := s.carryOut(ctx, i, settle, settling)
	for n := range outcomes {
		if o := &outcomes[n]; len(o.Scaled) > 0 {
			s.conclude(ctx, i, o, err)
		}
	}
	return outcomes
}

// include tries a Service's writes by themselves first, so that one which the
// server refuses does not stop the others.
func (s *Snapshot) include(ctx context.Context, i *idling, name string) ([]Target, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	f, err := s.facts(name)
	if err != nil {
		return nil, err
	}
	if why := f.excluded(); why != "" {
		return nil, scaler.Faultf(scaler.ReasonNotServed, "no request would wake it, because %s", why)
	}
	candidates, err := s.idleCandidates(ctx, f)
	if err != nil {
		return nil, err
	}
	up, err := s.scalable(ctx, s.namespace, candidates)
	if err != nil {
		return nil, err
	}
	if err := s.trial().newIdling(s.namespace).include(f.service, up).mark(ctx); err != nil {
		return nil, err
	}
	i.include(f.service, up)
	return up, nil
}

// conclude turns what was planned for a Service into what was done.
func (s *Snapshot) conclude(ctx context.Context, i *idling, o *Outcome, err error) {
	down, refusal := i.outcome(o.Scaled)
	if o.Scaled, o.Err = down, errors.Join(refusal, err); len(down) == 0 {
		return
	}
	for _, other := range i.services() {
		if name := other.key.Name; name != o.Service && i.loses(name, down) {
			o.Siblings = append(o.Siblings, name)
		}
	}
	s.note(ctx, o.Service, eventIdled, "Scaled "+Describe(down, "%s from %d to 0")+" for activator idle")
}

func (s *Snapshot) carryOut(ctx context.Context, i *idling, settle time.Duration, settling func()) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	expected, err := s.findSteering(ctx, s.namespace)
	if err != nil {
		return err
	}
	if err := i.mark(ctx); err != nil {
		return err
	}
	if s.dryRun == nil {
		steered, err := i.awaitSteering(ctx, expected)
		if steered {
			settling()
			err = sleep(ctx, settle)
		}
		if isFault(err) {
			// The Lease may have been that of a replica that had just died.
			if still, failed := s.findSteering(ctx, s.namespace); failed == nil && still == notSteering {
				err = nil
			}
		}
		if errors.Is(err, context.Canceled) {
			err = errInterrupted
		}
		if err != nil {
			return errors.Join(err, i.undo(ctx))
		}
		if steered {
			return i.scaleDownInSteps(ctx)
		}
	}
	return i.scaleDown(ctx)
}

// note leaves an Event if the caller may. The command's result does not hang on it.
func (s *Snapshot) note(ctx context.Context, name, reason, message string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callLimit)
	defer cancel()
	if service := s.catalog.service(s.key(name)); service != nil && s.dryRun == nil {
		_ = s.writeEvent(ctx, newEvent(service, "", reason, message))
	}
}

// Wake restores the Services, and those that they are woken with. It needs no
// opt-in: the caller's own rights decide.
func (s *Snapshot) Wake(ctx context.Context, names []string) (outcomes []Outcome) {
	var allWoken []Target
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Service == name }) {
			continue
		}
		f, err := s.facts(name)
		var woken []Target
		if err == nil {
			woken, err = s.wake(ctx, f)
		}
		// A dry run would wake a shared workload once for each of its Services.
		woken = slices.DeleteFunc(woken, func(t Target) bool { return indexOf(allWoken, t) >= 0 })
		allWoken = append(allWoken, woken...)
		outcomes = append(outcomes, Outcome{Service: name, Scaled: woken, Err: err})
		if f != nil && !f.paused {
			policy, _ := f.policy(routes.DefaultPolicy())
			for _, other := range policy.WakeWith {
				queue = append(queue, strings.TrimPrefix(other, s.namespace+"/"))
			}
		}
	}
	return outcomes
}

func (s *Snapshot) wake(ctx context.Context, f *facts) ([]Target, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	switch {
	case f.paused:
		return nil, f.pause()
	case f.plan.Fault != nil && f.up():
		return nil, nil
	case f.plan.Fault != nil:
		return nil, f.plan.Fault
	}
	done := s.restore(ctx, s.namespace, f.plan.Targets)
	errs, records := []error{done.trouble}, f.plan.sound()
	for _, fault := range done.refusals {
		errs = append(errs, fault)
	}
	if len(done.woken) == 0 {
		// A fresh record may belong to an idling that is under way.
		records = slices.DeleteFunc(records, func(r Record) bool { return time.Since(r.IdledAt) < StaleAfter })
	}
	if done.complete() && len(done.woken)+len(done.awake) > 0 {
		errs = append(errs, s.clearRecords(ctx, s.namespace, records))
	}
	if len(done.woken) > 0 {
		s.note(ctx, f.key.Name, eventWoken, wokenMessage(done.woken, "activator wake"))
	}
	return done.woken, errors.Join(errs...)
}

// AwaitReady returns once a Service has a ready pod. If ctx ends first, the
// error has diagnose's finding. It looks once even if ctx has ended already.
func (s *Snapshot) AwaitReady(ctx context.Context, name string, diagnose Diagnose) error {
	found, err := s.lookAgain(ctx, name)
	for !found.HasReadyPod && sleep(ctx, readyPoll) == nil {
		found, err = s.lookAgain(ctx, name)
	}
	if found.HasReadyPod {
		return nil
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookLimit)
	defer cancel()
	if obstacle := diagnose(ctx, found.ServiceInfo, found.Plan.Targets); obstacle != nil {
		return fmt.Errorf("no pod is ready in time: %w", obstacle)
	}
	return errors.New("no pod is ready in time")
}

func (s *Snapshot) lookAgain(ctx context.Context, name string) (Inspection, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callLimit)
	defer cancel()
	_, err := s.rereadSlices(ctx, s.key(name))
	found, _ := s.Inspect(name)
	return found, err
}
