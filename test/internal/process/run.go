package process

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/testenv"
)

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs cmd to its end. Any exit code is a result; a hang fails the test.
func Run(t testenv.T, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	DieWithParent(cmd)
	require.NoError(t, cmd.Start())

	patience, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	spare := context.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	require.True(t, spare(), "%s did not finish:\n%s%s", cmd, &stdout, &stderr)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t testenv.T, cmd *exec.Cmd) string {
	t.Helper()
	result := Run(t, cmd)
	require.Zero(t, result.ExitCode, "%s:\n%s%s", cmd, result.Stdout, result.Stderr)
	return result.Stdout
}
