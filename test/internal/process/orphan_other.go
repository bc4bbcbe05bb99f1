//go:build !linux

package process

import "os/exec"

// DieWithParent has no equivalent outside Linux.
func DieWithParent(*exec.Cmd) {}
