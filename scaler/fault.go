package scaler

import (
	"errors"
	"fmt"
)

// Reason is a short code for why something failed. It is all that a client is
// told, and it labels metrics, so it never holds a name or an address.
type Reason string

// Reasons that are not particular to one kind of backend.
const (
	ReasonNotServed    Reason = "not-served"
	ReasonPaused       Reason = "paused"
	ReasonPortMismatch Reason = "port-mismatch"
	ReasonHoldTimeout  Reason = "hold-timeout"
	ReasonWakeRetrying Reason = "wake-retrying"
	ReasonIdleFailed   Reason = "idle-failed"
)

// Fault is an error with a reason for clients and a detail for operators.
type Fault struct {
	Reason Reason
	Detail string
}

// Faultf returns a Fault with a formatted detail.
func Faultf(reason Reason, format string, args ...any) *Fault {
	return &Fault{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string {
	return string(f.Reason) + ": " + f.Detail
}

// faultOf returns the Fault in err, or else one made with the given reason.
func faultOf(err error, otherwise Reason) (fault *Fault, definite bool) {
	if errors.As(err, &fault) {
		return fault, true
	}
	return &Fault{Reason: otherwise, Detail: err.Error()}, false
}
