// Command playground opens a shell in a private cluster, with the activator
// before a sample application.
package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/process"
	"github.com/http-activator/activator/test/internal/testenv"
)

const welcome = `
This shell is inside a private Kubernetes cluster, which goes when you leave it.
The Deployment "hello" is running behind HAProxy; its pods take 2 s to start.

    curl -i hello.playground.test     through HAProxy
    oc idle hello                     scale it to zero
    kubectl get pods
    activator explain hello           would a request wake it?
    curl -i hello.playground.test     held while it wakes, then answered
    activator status

The activator listens on 127.0.0.1:8080, and logs to $LOG.

`

func main() {
	if err := cluster.Isolate(); err != nil {
		fmt.Fprintln(os.Stderr, "the playground cannot run:", err)
		os.Exit(1)
	}
	fmt.Println("Starting a cluster...")
	t := testenv.NewProgram("playground")
	ns := cluster.Start(t).Namespace(t, "playground")
	log := deploy(t, ns)

	fmt.Print(welcome)
	code := shell(t, ns, log)
	t.Close()
	os.Exit(code)
}

// deploy returns the activator's log file.
func deploy(t testenv.T, ns *cluster.Namespace) string {
	hello := ns.Deploy(cluster.App{Name: "hello", Replicas: 2, Behaviour: podapp.Behaviour{StartDelay: 2 * time.Second, Linger: 2 * time.Second}})
	ns.KubeProxy()
	activator := ns.StartActivator(cluster.ActivatorOptions{
		Steer: true, ClusterWide: true, Args: []string{"--listen", "127.0.0.1:8080", "--admin", "127.0.0.1:9090"},
	})
	log, err := os.Create(filepath.Join(t.TempDir(), "activator.log"))
	require.NoError(t, err)
	activator.CopyOutput(log)

	// Started any sooner, HAProxy would begin with the application marked down.
	direct := hello.WaitReady(2).Via(hello.ClusterIP())
	testenv.UntilEqual(t, "the application's answer", http.StatusOK, func() int { return direct.Send().Status })
	haproxy := ns.HAProxy(direct.To, activator.Listen)

	// The mount is private to the playground.
	hosts := filepath.Join(t.TempDir(), "hosts")
	ip, _, _ := net.SplitHostPort(haproxy.Address)
	require.NoError(t, os.WriteFile(hosts, fmt.Appendf(nil, "127.0.0.1 localhost\n%s %s\n", ip, hello.Host), 0o644))
	process.Output(t, exec.Command("mount", "--bind", hosts, "/etc/hosts"))
	return log.Name()
}

func shell(t testenv.T, ns *cluster.Namespace, log string) (exitCode int) {
	bin := t.TempDir()
	require.NoError(t, os.Symlink(binary.Path(t), filepath.Join(bin, "activator")))
	path := []string{bin, filepath.Dir(testenv.Tool(t, "oc")), os.Getenv("PATH")}

	// Without the user's own start-up files, which might point at a real cluster.
	cmd := exec.Command("bash", "--norc")
	cmd.Dir = testenv.Path()
	cmd.Env = append(os.Environ(), "PATH="+strings.Join(path, ":"), "PS1=playground$ ", "no_proxy=*",
		"KUBECONFIG="+ns.Kubeconfig, "KUBECACHEDIR="+t.TempDir(), "LOG="+log)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	require.NoError(t, cmd.Start())
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}
