//go:build !linux

package park

import "golang.org/x/sys/unix"

// pollHangUp is how macOS shows the peer's FIN.
const pollHangUp = unix.POLLHUP

// NewLot returns the best Lot that the system allows.
func NewLot() Lot { return newPortableLot() }
