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
	Err      error
}

// DryRun makes the server check each write of Idle and Wake, and keep none.
func (s *Snapshot) DryRun() { s.dryRun = []string{metav1.DryRunAll} }

// Idle scales the Services' workloads to zero. Where an activator steers, it
// first waits for that to enter their slices, calls settling, and gives routers
// the settle time to follow.
func (s *Snapshot) Idle(ctx context.Context, names []string, settle time.Duration, settling func()) []Outcome {
	i := s.newIdling(s.namespace)
	outcomes := make([]Outcome, len(names))
	for n, name := range names {
		outcomes[n].Service = name
		outcomes[n].Scaled, outcomes[n].Err = s.include(ctx, i, name)
	}
	if len(i.targets) == 0 {
		return outcomes
	}
	err := s.carryOut(ctx, i, settle, settling)
	for n := range outcomes {
		o := &outcomes[n]
		if len(o.Scaled) == 0 {
			continue
		}
		if o.Err = err; err != nil {
			o.Scaled = nil
			continue
		}
		for _, other := range i.services() {
			if name := other.key.Name; name != o.Service && (Record{Targets: i.shares[name]}).namesAny(o.Scaled) {
				o.Siblings = append(o.Siblings, name)
			}
		}
		s.note(ctx, o.Service, eventIdled, "Scaled "+Describe(o.Scaled, "%s from %d to 0")+" for activator idle")
	}
	return outcomes
}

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
	return i.include(ctx, f.service, candidates)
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
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if service := s.catalog.service(s.key(name)); service != nil && s.dryRun == nil {
		_ = s.writeEvent(ctx, newEvent(service, "", reason, message))
	}
}

// Wake restores the Services, and those that they are woken with. It needs no
// opt-in: the caller's own rights decide.
func (s *Snapshot) Wake(ctx context.Context, names []string) (outcomes []Outcome) {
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
// error has diagnose's finding.
func (s *Snapshot) AwaitReady(ctx context.Context, name string, diagnose Diagnose) error {
	for {
		_, err := s.rereadSlices(ctx, s.key(name))
		found, _ := s.Inspect(name)
		if found.HasReadyPod {
			return nil
		}
		if sleep(ctx, readyPoll) == nil {
			continue
		}
		looking, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookLimit)
		defer cancel()
		if obstacle := diagnose(looking, found.ServiceInfo, found.Plan.Targets); obstacle != nil {
			return fmt.Errorf("no pod is ready in time: %w", obstacle)
		}
		if err != nil && !errors.Is(err, ctx.Err()) {
			return err
		}
		return errors.New("no pod is ready in time")
	}
}
