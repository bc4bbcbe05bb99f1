package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/scaler"
)

// swapPatch is a JSON patch that replaces marks only if they still stand.
func swapPatch(from, to marks) []byte {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value,omitempty"`
	}
	path := func(name string) string { return "/metadata/annotations/" + strings.ReplaceAll(name, "/", "~1") }
	var patch []operation
	for name, value := range from.annotations() {
		patch = append(patch, operation{"test", path(name), value}, operation{"remove", path(name), ""})
	}
	for name, value := range to.annotations() {
		patch = append(patch, operation{"add", path(name), value})
	}
	encoded, _ := json.Marshal(patch) // Strings cannot fail.
	return encoded
}

// swapRecord replaces a record. It is no error if the record has gone or changed.
func (c *cluster) swapRecord(ctx context.Context, namespace string, record Record, to marks) (err error) {
	core, patch := c.client.Typed.CoreV1(), swapPatch(record.written, to)
	options := metav1.PatchOptions{DryRun: c.dryRun}
	if record.OnEndpoints {
		_, err = core.Endpoints(namespace).Patch(ctx, record.Service, types.JSONPatchType, patch, options)
		if err = unlessOvertaken(err); err == nil && c.dryRun == nil {
			c.catalog.dropOldRecord(types.NamespacedName{Namespace: namespace, Name: record.Service}, record.written)
		}
	} else if object, failed := core.Services(namespace).Patch(ctx, record.Service, types.JSONPatchType, patch, options); failed == nil {
		c.putLiveService(object)
	} else {
		err = unlessOvertaken(failed)
	}
	return c.writeError("clear the idle record of "+record.place(), err)
}

// unlessOvertaken drops the error of a patch whose test failed.
func unlessOvertaken(err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c *cluster) writeError(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return scaler.Faultf(ReasonForbidden, "no permission to %s: %v", action, err)
	}
	return fmt.Errorf("cannot %s: %w", action, c.client.Explain(err))
}

// clearRecords removes the records, and the marks that `oc idle` left on their
// workloads.
func (c *cluster) clearRecords(ctx context.Context, namespace string, records []Record) error {
	var errs []error
	for _, record := range records {
		errs = append(errs, c.swapRecord(ctx, namespace, record, marks{}))
	}
	for _, target := range recordedTargets(records) {
		errs = append(errs, c.unmarkWorkload(ctx, namespace, target))
	}
	return errors.Join(errs...)
}

func (c *cluster) unmarkWorkload(ctx context.Context, namespace string, target Target) error {
	kind, _ := target.known()
	w := c.catalog.workload(target.in(namespace))
	if w == nil || !w.up() || w.marks == (marks{}) {
		return nil
	}
	_, err := c.client.Dynamic.Resource(kind.resource).Namespace(namespace).
		Patch(ctx, target.Name, types.JSONPatchType, swapPatch(w.marks, marks{}), metav1.PatchOptions{DryRun: c.dryRun})
	if apierrors.IsForbidden(err) {
		return nil // Nothing reads these marks, so an operator may well withhold the right.
	}
	return c.writeError("clear the idle marks of "+target.String(), unlessOvertaken(err))
}

// clearIfAwake clears each record whose workloads are all up or gone, by a live
// read.
func (c *cluster) clearIfAwake(ctx context.Context, namespace string, records []Record) error {
	var asleep []Target
	for _, target := range recordedTargets(records) {
		scale, err := c.readScale(ctx, namespace, target)
		fault, definite := errors.AsType[*scaler.Fault](err)
		switch {
		case err != nil && !definite:
			return err
		case definite && fault.Reason != ReasonTargetMissing, !definite && scale.Desired == 0:
			asleep = append(asleep, target)
		}
	}
	return c.clearRecords(ctx, namespace, slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.namesAny(asleep) }))
}

func (r Record) namesAny(targets []Target) bool {
	return slices.ContainsFunc(targets, func(t Target) bool { return indexOf(r.Targets, t) >= 0 })
}

// dropOldRecord forgets a record that we cleared, without waiting for the watch.
func (c *catalog) dropOldRecord(key types.NamespacedName, written marks) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.oldRecords[key]; old != nil && old.record.written == written {
		swap(c.oldRecords, key, nil, func(o *oldRecord, add bool) { c.fileNaming(key, o.record.Targets, add) })
	}
}
