// Package cluster is a real Kubernetes control plane for tests, in a network
// namespace of its own. A test package has one cluster, and each test has a
// Namespace in it.
package cluster

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/process"
	"github.com/http-activator/activator/test/internal/testenv"
)

const (
	// isolatedVariable holds the pod application's path, and tells the second
	// run of the program that it is inside the namespaces.
	isolatedVariable = "TEST_CLUSTER_PODAPP"
	// Cluster tests mostly wait, so more run at once than there are cores.
	defaultParallelism = "6"
)

// With a PID namespace, nothing that a test started can outlive it.
var unshareFlags = []string{"--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"}

var shared *Cluster

// Main is the whole of a cluster suite's TestMain.
func Main(m *testing.M) {
	if err := Isolate(); err != nil {
		dir, _ := os.Getwd()
		suite := "test/" + filepath.Base(dir)
		fmt.Printf("%s cannot run: %v\n", suite, err)
		if testenv.ReportUnavailable(suite, err) {
			os.Exit(1)
		}
		os.Exit(0)
	}
	// This only changes the default: the command line is parsed later.
	_ = flag.Set("test.parallel", defaultParallelism)
	program := testenv.NewProgram("cluster")
	shared = Start(program)
	code := m.Run()
	program.Close()
	os.Exit(code)
}

// Shared returns the cluster that Main started.
func Shared() *Cluster { return shared }

// Isolate runs this program again in private user, network, PID and mount
// namespaces, and exits as it does. It returns nil in that second run, and an
// error if this machine cannot run a cluster. Build anything that needs the
// network before calling it.
func Isolate() error {
	if os.Getenv(isolatedVariable) != "" {
		klog.SetLogger(logr.Discard())
		return nil
	}
	if err := Available(); err != nil {
		return err
	}
	code, err := runIsolated()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
	return nil
}

// Available says why this machine cannot run a cluster, if it cannot.
func Available() error {
	if output, err := exec.Command("unshare", append(unshareFlags, "true")...).CombinedOutput(); err != nil {
		return fmt.Errorf("it needs Linux, with user namespaces allowed: %w: %s", err, output)
	}
	for _, tool := range []string{"ip", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "helm"} {
		if _, err := testenv.FindTool(tool); err != nil {
			return err
		}
	}
	return nil
}

func runIsolated() (exitCode int, err error) {
	activator, activatorErr := binary.Build()
	application, applicationErr := testenv.Build("test/internal/podapp/podapp", false)
	self, selfErr := os.Executable()
	if err := errors.Join(activatorErr, applicationErr, selfErr); err != nil {
		return 1, err
	}
	// Made and removed out here, so that it goes however the inner run ends.
	temporary, err := os.MkdirTemp("", "cluster-")
	if err != nil {
		return 1, err
	}
	defer func() { _ = os.RemoveAll(temporary) }()

	cmd := exec.Command("unshare", append(append(unshareFlags, self), os.Args[1:]...)...)
	cmd.Env = append(os.Environ(), isolatedVariable+"="+application, binary.PrebuiltVariable+"="+activator, "TMPDIR="+temporary)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	process.DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return 1, err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-stop
		_ = cmd.Process.Kill()
	}()
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), nil
}

// SkipTimeWait frees a closed connection's port at once, in the private network
// namespace. Many short connections would otherwise use the ports up.
func SkipTimeWait(t testenv.T) {
	require.NotEmpty(t, os.Getenv(isolatedVariable), "this would change the machine's own network")
	require.NoError(t, os.WriteFile("/proc/sys/net/ipv4/tcp_max_tw_buckets", []byte("0"), 0))
}
