package soak

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/process"
	"github.com/http-activator/activator/test/internal/testenv"
)

// replicas are two activators behind a cluster IP. They are plain processes, so
// their slice is written here, as the control plane would write it for pods.
type replicas struct {
	t       *testing.T
	ns      *cluster.Namespace
	address string
	// started has every replica there has been. The last two are live.
	started []*cluster.Activator
}

func startReplicas(t *testing.T, ns *cluster.Namespace) *replicas {
	ns.Create(cluster.Decode(t, `{apiVersion: v1, kind: Service, metadata: {name: activator}, spec: {ports: [{name: http, port: 80}]}}`)[0])
	r := &replicas{t: t, ns: ns, address: ns.Service("activator").Spec.ClusterIP + ":80"}
	r.add()
	r.add()
	r.publish()
	return r
}

func (r *replicas) live() []*cluster.Activator { return r.started[len(r.started)-2:] }

func (r *replicas) add() {
	r.started = append(r.started, r.ns.StartActivator(cluster.ActivatorOptions{Args: []string{"--drain-delay", "1s"}}))
}

// publish returns once kube-proxy sends to the live replicas.
func (r *replicas) publish() {
	older, newer := r.live()[0].IP, r.live()[1].IP
	r.ns.Apply(fmt.Sprintf(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: activator, labels: {kubernetes.io/service-name: activator}}
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints: [{addresses: [%s]}, {addresses: [%s]}]
`, older, newer))
	testenv.Until(r.t, "kube-proxy to follow", func() bool {
		rules := process.Output(r.t, exec.Command(testenv.Tool(r.t, "nft"), "list", "table", "ip", "kube-proxy"))
		return strings.Contains(rules, newer+":8080") || strings.Contains(rules, newer+" . 8080")
	})
}

// replaceOldest leaves the old replica to drain.
func (r *replicas) replaceOldest() {
	old := r.live()[0]
	r.add()
	r.publish()
	old.Signal(syscall.SIGTERM)
	old.WaitLog("draining")
}

// stop returns the number of wakes that all replicas together have counted, and
// how many of those were presumed because the API server died before answering.
func (r *replicas) stop() (wakes, presumed int) {
	for _, replica := range r.live() {
		replica.Signal(syscall.SIGTERM)
	}
	for _, replica := range r.started {
		assert.Zero(r.t, replica.Wait())
		wakes += len(replica.Logs("woke the service"))
		presumed += len(replica.Logs("presuming"))
	}
	return wakes, presumed
}
