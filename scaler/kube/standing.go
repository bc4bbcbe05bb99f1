package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/scaler"
)

// EventMisconfigured is the reason of the Events that Warn leaves.
const EventMisconfigured = "Misconfigured"

// Standing is how a served Service is set up, as a Controller has it.
type Standing struct {
	ServiceInfo
	// Up is set while pods are meant to run.
	Up          bool
	HoldTimeout time.Duration
	// Records holds the Service's own.
	Records []Record
}

// Standing returns false unless the Service "namespace/name" is served.
func (c *Controller) Standing(key string) (Standing, bool) {
	info, _ := c.Service(key)
	f := c.catalog.facts(types.NamespacedName{Namespace: info.Namespace, Name: info.Name})
	if !info.Served || f == nil {
		return Standing{}, false
	}
	policy, _ := f.policy(*c.defaults.Load())
	own := slices.DeleteFunc(f.plan.Records, func(r Record) bool { return r.Service != info.Name })
	return Standing{ServiceInfo: info, Up: f.up(), HoldTimeout: policy.HoldTimeout, Records: own}, true
}

// Warn leaves a Warning Event on a Service. Its name follows from the cause, so
// all replicas together leave one, however often they tell of it.
func (c *Controller) Warn(ctx context.Context, key string, fault *scaler.Fault) error {
	namespace, name, _ := strings.Cut(key, "/")
	s := c.catalog.service(types.NamespacedName{Namespace: namespace, Name: name})
	if s == nil {
		return nil
	}
	event := newEvent(s, c.options.Identity, EventMisconfigured, fault.Error())
	event.Name = fmt.Sprintf("%s.%.8x", name, sha256.Sum256([]byte(string(s.uid)+event.Message)))
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return c.writeEvent(ctx, event)
}
