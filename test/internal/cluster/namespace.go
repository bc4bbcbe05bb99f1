package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/test/internal/apiproxy"
	"github.com/http-activator/activator/test/internal/process"
	"github.com/http-activator/activator/test/internal/testenv"
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace is one test's part of the cluster. Its methods fail that test.
type Namespace struct {
	*Cluster
	Name string
	// Kubeconfig is an administrator's, with this namespace as the default.
	Kubeconfig string

	t testenv.T
}

// NewNamespace returns a new namespace of the Shared cluster.
func NewNamespace(t testenv.T) *Namespace {
	t.Helper()
	name := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return shared.Namespace(t, fmt.Sprintf("%.24s-%d", name, shared.names.Add(1)))
}

// Namespace creates a namespace, and deletes it when t ends.
func (c *Cluster) Namespace(t testenv.T, name string) *Namespace {
	t.Helper()
	n := &Namespace{Cluster: c, Name: name, t: t, Kubeconfig: c.writeKubeconfig(t, APIServer, adminToken, name)}
	n.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("namespace %s:\n%s", name, n.describe())
		}
		_ = c.Client.CoreV1().Namespaces().Delete(context.Background(), name, metav1.DeleteOptions{})
	})
	// No pod is admitted before it exists.
	testenv.Eventually(t, "the default ServiceAccount", func() error {
		_, err := c.Client.CoreV1().ServiceAccounts(name).Get(context.Background(), "default", metav1.GetOptions{})
		return err
	})
	return n
}

func (n *Namespace) describe() string {
	kubectl, err := testenv.FindTool("kubectl")
	if err != nil {
		return err.Error()
	}
	output, _ := exec.Command(kubectl, "--kubeconfig="+n.Kubeconfig, "--cache-dir="+n.path("kube-cache"), "--request-timeout=10s",
		"get", "deployments,pods,endpointslices,events").CombinedOutput()
	return fmt.Sprintf("%.6000s", output)
}

// Key returns the activator's name for a Service.
func (n *Namespace) Key(service string) string { return n.Name + "/" + service }

// Host returns the host name that Ingress and Route give a Service.
func (n *Namespace) Host(service string) string { return service + "." + n.Name + ".test" }

// Command returns a call of oc, kubectl or helm as an administrator, in this
// namespace.
func (n *Namespace) Command(tool string, args ...string) *exec.Cmd {
	n.t.Helper()
	cmd := exec.Command(testenv.Tool(n.t, tool), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+n.Kubeconfig, "HOME="+n.dir, "KUBECACHEDIR="+n.path("kube-cache"))
	return cmd
}

// OC runs oc, which must succeed, and returns its output.
func (n *Namespace) OC(args ...string) string {
	n.t.Helper()
	return process.Output(n.t, n.Command("oc", args...))
}

// Kubectl runs kubectl, which must succeed, and returns its output.
func (n *Namespace) Kubectl(args ...string) string {
	n.t.Helper()
	return process.Output(n.t, n.Command("kubectl", args...))
}

// APIProxy starts a proxy before the API server, for ActivatorOptions.
func (n *Namespace) APIProxy() *apiproxy.Proxy {
	n.t.Helper()
	return apiproxy.Start(n.t, APIServer, n.Authority)
}

// Service reads a Service.
func (n *Namespace) Service(name string) *corev1.Service {
	n.t.Helper()
	service, err := n.Client.CoreV1().Services(n.Name).Get(context.Background(), name, metav1.GetOptions{})
	require.NoError(n.t, err)
	return service
}

// Annotate adds annotations to a Service.
func (n *Namespace) Annotate(service string, annotations map[string]string) {
	n.t.Helper()
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	require.NoError(n.t, err)
	_, err = n.Client.CoreV1().Services(n.Name).Patch(context.Background(), service, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(n.t, err)
}

// Slices lists a Service's EndpointSlices, whoever manages them.
func (n *Namespace) Slices(service string) []discoveryv1.EndpointSlice {
	n.t.Helper()
	list, err := n.Client.DiscoveryV1().EndpointSlices(n.Name).List(context.Background(),
		metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service})
	require.NoError(n.t, err)
	return list.Items
}

// Events lists the Events with a reason on a Service.
func (n *Namespace) Events(service, reason string) []corev1.Event {
	n.t.Helper()
	list, err := n.Client.CoreV1().Events(n.Name).List(context.Background(),
		metav1.ListOptions{FieldSelector: "involvedObject.kind=Service,involvedObject.name=" + service + ",reason=" + reason})
	require.NoError(n.t, err)
	return list.Items
}

// WaitEvent waits for an Event on a Service whose message contains text.
func (n *Namespace) WaitEvent(service, reason, text string) corev1.Event {
	n.t.Helper()
	var found corev1.Event
	testenv.Eventually(n.t, fmt.Sprintf("a %s Event with %q", reason, text), func() error {
		var messages []string
		for _, found = range n.Events(service, reason) {
			if strings.Contains(found.Message, text) {
				return nil
			}
			messages = append(messages, found.Message)
		}
		return fmt.Errorf("there are only %q", messages)
	})
	return found
}
