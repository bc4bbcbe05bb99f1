package process

import (
	"os/exec"
	"syscall"
)

// DieWithParent covers a test that times out, which runs no cleanup.
func DieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
