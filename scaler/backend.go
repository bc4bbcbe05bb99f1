// Package scaler runs one state machine per service: it wakes a Backend while
// requests wait, and idles it when it is quiet. Its sub-packages are backends.
package scaler

import "context"

// Backend is something that can be scaled from zero and back. A Service never
// calls Wake and Idle at the same time, nor either one twice at once.
type Backend interface {
	// Attach is called first, once. From then on the backend tells the
	// service what it sees, through Observe. It must not block.
	Attach(service *Service)

	// Wake makes sure that the backend has been asked to run, and reports
	// whether this very call scaled it up. It does not wait for readiness, and
	// never lowers a replica count. It is called again every few seconds while
	// requests find no usable endpoint.
	//
	// A *Fault is definite: held requests are refused. Any other error is
	// retried with backoff while they keep waiting.
	Wake(ctx context.Context, demand Demand) (scaled bool, err error)

	// Idle scales the backend to zero. It calls commit just before the step
	// that cannot be taken back, and if that returns false it undoes its
	// preparations and returns nil. ctx ends early if a request arrives before
	// commit. After scaling down it observes no endpoints before it returns.
	//
	// An error leaves the service up, and is shown as the reason.
	Idle(ctx context.Context, commit func() bool) error

	// Close stops whatever the backend started. It is called last, once, when
	// no other call is running.
	Close()
}

// FailureRecorder is a Backend with somewhere to keep failed wakes, those that
// ran out of time included. RecordFailure must not block.
type FailureRecorder interface {
	RecordFailure(fault *Fault)
}

// Demand says why Wake is called.
type Demand struct {
	// Cause names the request that began the wake: method, host and path.
	Cause string
	// Repeat is set if Wake has succeeded before, and requests have been held
	// ever since. They keep their wake, even if what allowed it is gone.
	Repeat bool
	// Overdue is set once the wake has lasted a few seconds, whether or not any
	// one request has waited that long. It is the time to look past caches.
	Overdue bool
}

// Observation is all that a backend knows of itself at one moment. Its slices
// must not change after it is passed on.
type Observation struct {
	// Ports lists every port, with or without endpoints.
	Ports []Port
	// Up is set while the backend is meant to run, ready or not.
	Up bool
	// Refusal, if set, forbids waking: requests that find no endpoint are
	// refused with it.
	Refusal *Fault
	// Obstacle is why the backend is not ready yet. Requests keep waiting.
	Obstacle *Fault
	// Revision changes when a wake deserves another try at once, such as after
	// a scale to zero or a corrected annotation. A change ends any backoff.
	Revision uint64
}

// Port is one port of a service. A local backend has a single, unnamed one.
type Port struct {
	Name string
	// Number is the Service's port, and PodNumber the pods' where it is known.
	Number, PodNumber int
	// HTTP2 is set if the port declares that it speaks HTTP/2.
	HTTP2 bool
	// Endpoints holds the host:port of each endpoint that is ready.
	Endpoints []string
}

func (o Observation) ready() bool {
	for _, port := range o.Ports {
		if len(port.Endpoints) > 0 {
			return true
		}
	}
	return false
}
