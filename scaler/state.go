package scaler

import "time"

// State is where a service stands between zero and serving.
type State string

// The states of a service.
const (
	Idle   State = "idle"
	Waking State = "waking"
	Active State = "active"
	Idling State = "idling"
	Failed State = "failed"
)

// Pressure is what the held requests need.
type Pressure uint8

const (
	// Calm means that nothing is held.
	Calm Pressure = iota
	// Draining means that held requests are being replayed.
	Draining
	// Starved means that held requests have no usable endpoint.
	Starved
)

// Settings are the parts of a service's policy that scaling depends on.
type Settings struct {
	// HoldTimeout is how long a wake may take before it counts as failed.
	HoldTimeout time.Duration
	// IdleAfter is the quiet time before scaling to zero; zero means never.
	IdleAfter time.Duration
}

// View is what the request path needs to know. It never changes once made.
type View struct {
	Ports []Port
	// Refusal, if set, is the answer to requests that find no endpoint.
	Refusal *Fault
}

// Status is what an operator needs to know.
type Status struct {
	State State
	// Cause is why the service is not waking, or not idling; it may be nil.
	Cause *Fault
	// Wakes holds the latest wakes, oldest first. The last may be unfinished.
	Wakes []Wake
}

// Wake is the history of one wake. A zero time is a step not reached.
type Wake struct {
	Cause   string
	Started time.Time
	// Scaled stays zero if someone else scaled the backend up.
	Scaled, Ready, Drained time.Time
	Failure                *Fault
}
