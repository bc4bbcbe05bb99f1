package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The annotations that `oc idle` writes. A workload gets the first and the last.
const (
	idledAtAnnotation       = "idling.alpha.openshift.io/idled-at"
	targetsAnnotation       = "idling.alpha.openshift.io/unidle-targets"
	previousScaleAnnotation = "idling.alpha.openshift.io/previous-scale"
)

// StaleAfter is how long a record may stand while its workloads are up before
// it is cleared. Until then it may belong to an idling that is under way.
const StaleAfter = 30 * time.Second

// Record says that a Service was idled, and what to restore.
type Record struct {
	// Service is the name of the Service that it was written for.
	Service string
	// OnEndpoints is set if it is on the Endpoints object, as old clients wrote it.
	OnEndpoints bool
	// IdledAt is zero if the time is missing or unreadable.
	IdledAt time.Time
	Targets []Target
	// Err is set if the record is malformed. It then has no Targets.
	Err error

	// written holds the annotations as they stand, to compare and swap.
	written marks
}

// marks holds the values of the idling annotations; an absent one is empty.
type marks struct{ idledAt, targets, previousScale string }

func marksOf(annotations map[string]string) marks {
	return marks{annotations[idledAtAnnotation], annotations[targetsAnnotation], annotations[previousScaleAnnotation]}
}

func (m marks) annotations() map[string]string {
	annotations := map[string]string{}
	for name, value := range map[string]string{
		idledAtAnnotation: m.idledAt, targetsAnnotation: m.targets, previousScaleAnnotation: m.previousScale,
	} {
		if value != "" {
			annotations[name] = value
		}
	}
	return annotations
}

func newMarks(targets []Target, now time.Time) marks {
	encoded, _ := json.Marshal(targets) // Strings and numbers cannot fail.
	return marks{idledAt: now.UTC().Format(time.RFC3339), targets: string(encoded)}
}

// readRecord returns nil if there is none.
func readRecord(service string, onEndpoints bool, annotations map[string]string) *Record {
	written := marksOf(annotations)
	if written.idledAt == "" && written.targets == "" {
		return nil
	}
	record := &Record{Service: service, OnEndpoints: onEndpoints, written: written}
	// The time only ranks records, so a bad one is no reason to stay asleep.
	record.IdledAt, _ = time.Parse(time.RFC3339, strings.TrimSpace(written.idledAt))
	targets, err := parseRecordTargets(written.targets)
	if err != nil {
		record.Err = fmt.Errorf("annotation %s on %s is malformed: %w", targetsAnnotation, record.place(), err)
	}
	record.Targets = targets
	return record
}

func parseRecordTargets(text string) ([]Target, error) {
	var listed, targets []Target
	if text == "" {
		return nil, errors.New("it is missing")
	}
	if err := json.Unmarshal([]byte(text), &listed); err != nil {
		return nil, fmt.Errorf(`it is not a JSON list such as [{"kind":"Deployment","name":"web","group":"apps","replicas":1}]: %w`, err)
	}
	for _, target := range listed {
		if err := target.validate(); err != nil {
			return nil, err
		}
		if target = target.canonical(); indexOf(targets, target) < 0 {
			targets = append(targets, target)
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("it lists no workload")
	}
	return targets, nil
}

func (r Record) place() string {
	if r.OnEndpoints {
		return "Endpoints " + r.Service
	}
	return "Service " + r.Service
}

// fingerprint differs between any two records that do.
func (r Record) fingerprint() string { return r.place() + " " + r.written.idledAt + r.written.targets }
