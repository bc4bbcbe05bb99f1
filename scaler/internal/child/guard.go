package child

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"

	"github.com/rs/zerolog"
)

// guardScript reads a group's id, then waits for the end of its input, which
// comes only when we die. It gives the group two seconds, so that the port is
// free for our successor.
const guardScript = `trap '' HUP INT TERM
read -r group || exit
read -r _
kill -s TERM -- "-$group" || exit
n=0
while [ $((n += 1)) -le 20 ]; do sleep 0.1; kill -s 0 -- "-$group" || exit; done
kill -s KILL -- "-$group"`

// guard is a process that stops a group if we are killed. The kernel's own
// parent-death signal would miss grandchildren, and only Linux has it. A nil
// guard does nothing.
type guard struct {
	cmd   *exec.Cmd
	input io.Writer
}

func startGuard(log zerolog.Logger) *guard {
	cmd := exec.Command("/bin/sh", "-c", guardScript, "activator-guard")
	cmd.Dir = "/"
	// In our group it would share a signal meant to kill us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		log.Warn().Err(err).Msg("cannot guard the command: it will outlive the activator if that is killed")
		return nil
	}
	return &guard{cmd: cmd, input: input}
}

func (g *guard) watch(id group) {
	if g != nil {
		_, _ = fmt.Fprintln(g.input, int(id))
	}
}

func (g *guard) dismiss() {
	if g != nil {
		_ = g.cmd.Process.Kill()
		_ = g.cmd.Wait()
	}
}
