// Package child runs a command in a process group of its own, logs its output,
// and sees to it that the group does not outlive this process.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

// Command is a program with its arguments. No shell reads them.
type Command struct {
	Args []string
	// Dir is the working directory; empty means ours.
	Dir string
	// Env holds NAME=value pairs, which are added to our own.
	Env []string
}

// Child is a started Command. Either Stop or Release must follow, once.
type Child struct {
	group  group
	guard  *guard
	output *output
	exited chan struct{}
	// err is set before exited is closed.
	err error
}

// Start runs the command.
func Start(command Command, log zerolog.Logger) (*Child, error) {
	// Otherwise a missing folder is reported as a missing program.
	if _, err := os.Stat(command.Dir); err != nil && command.Dir != "" {
		return nil, fmt.Errorf("cannot enter its folder: %w", err)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(command.Args[0], command.Args[1:]...)
	cmd.Dir = command.Dir
	cmd.Env = append(cmd.Environ(), command.Env...)
	cmd.Stdout, cmd.Stderr = writer, writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	guard, err := startGuard(reader)
	if err != nil && !isShortage(err) {
		log.Warn().Err(err).Msg("cannot guard the command: it will outlive the activator if that is killed")
	}
	if !isShortage(err) {
		err = cmd.Start()
	}
	_ = writer.Close()
	if err != nil {
		guard.dismiss()
		_ = reader.Close()
		return nil, err
	}
	c := &Child{group: group(cmd.Process.Pid), guard: guard, exited: make(chan struct{})}
	guard.watch(c.group)

	c.output = logOutput(reader, log.With().Str("command", command.Args[0]).Int("pid", cmd.Process.Pid).Logger())
	go func() {
		c.err = cmd.Wait()
		close(c.exited)
	}()
	return c, nil
}

// Exited is closed when the command itself has ended. Its children may live on.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// Succeeded reports whether the command exited with status 0. Wait for Exited first.
func (c *Child) Succeeded() bool { return c.err == nil }

// Outcome tells how the command ended, and what it printed last. Wait for Exited first.
func (c *Child) Outcome() string {
	outcome := "exit status 0"
	if c.err != nil {
		outcome = c.err.Error()
	}
	if lastWords := c.output.lastWords(); lastWords != "" {
		outcome += "; its last output: " + lastWords
	}
	return outcome
}

// Stop sends the group SIGTERM, and SIGKILL if any of it outlasts the grace.
// It returns once the group is gone.
func (c *Child) Stop(grace time.Duration) {
	defer c.guard.dismiss()
	if errors.Is(c.group.signal(syscall.SIGTERM), syscall.ESRCH) || c.awaitGroup(grace) {
		return
	}
	_ = c.group.signal(syscall.SIGKILL)
	c.awaitGroup(killWait)
}

// Release lets whatever is left of the group run on, even after we exit.
func (c *Child) Release() {
	c.guard.spare()
	go func() {
		<-c.output.ended
		c.guard.dismiss()
	}()
}

// killWait bounds the wait for a killed process, which the kernel may be holding.
const killWait = 5 * time.Second

func (c *Child) awaitGroup(limit time.Duration) (gone bool) {
	timeout := time.After(limit)
	select {
	case <-c.exited:
	case <-timeout:
		return false
	}
	for pause := time.Millisecond; c.group.alive(); pause = min(2*pause, 50*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-timeout:
			return false
		}
	}
	return true
}
