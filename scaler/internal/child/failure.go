package child

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/http-activator/activator/scaler"
)

// StartFailure turns an error of Start into one for a scaler.Service. It is
// definite, unless the machine was short of something: a flood of requests can
// use up our descriptors for a moment, and must not be refused for it.
func StartFailure(reason scaler.Reason, program string, err error) error {
	if isShortage(err) {
		return fmt.Errorf("cannot start %s: %w", program, err)
	}
	return scaler.Faultf(reason, "cannot start %s: %v", program, err)
}

func isShortage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.EAGAIN || errno == syscall.ENOMEM
}
