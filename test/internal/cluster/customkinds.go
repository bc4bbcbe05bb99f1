package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/http-activator/activator/test/internal/testenv"
)

// Kind is a kind of object.
type Kind struct {
	Group, Version, Name, Plural string
}

// The kinds that tests name. Those from Route on are custom resources.
var (
	Deployment            = Kind{"apps", "v1", "Deployment", "deployments"}
	StatefulSet           = Kind{"apps", "v1", "StatefulSet", "statefulsets"}
	ReplicaSet            = Kind{"apps", "v1", "ReplicaSet", "replicasets"}
	ReplicationController = Kind{"", "v1", "ReplicationController", "replicationcontrollers"}

	Route            = Kind{"route.openshift.io", "v1", "Route", "routes"}
	DeploymentConfig = Kind{"apps.openshift.io", "v1", "DeploymentConfig", "deploymentconfigs"}
	// Widget has /scale, and gets its pods through a ReplicaSet.
	Widget = Kind{"example.com", "v1", "Widget", "widgets"}
	// Gadget has no /scale, and gets no pods.
	Gadget = Kind{"example.com", "v1", "Gadget", "gadgets"}
)

// Resource returns the kind's name for a dynamic client.
func (k Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Plural}
}

// APIVersion returns the apiVersion field of the kind's objects.
func (k Kind) APIVersion() string { return k.Resource().GroupVersion().String() }

// definition takes any fields. The approval annotation lets a test define a
// kind in a k8s.io group, such as the Gateway API's.
const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[4]s.%[1]s
  annotations: {api-approved.kubernetes.io: "unapproved, for tests"}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
    - name: %[2]s
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      subresources:
        status: {}
`

const scaleSubresource = "        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}\n"

func (c *Cluster) installCustomKinds() {
	c.Define(c.t, Route, DeploymentConfig, Widget, Gadget)
}

// Define installs custom kinds for the rest of the cluster's life, and waits
// until they are served.
func (c *Cluster) Define(t testenv.T, kinds ...Kind) {
	t.Helper()
	var definitions []string
	for _, kind := range kinds {
		text := fmt.Sprintf(definition, kind.Group, kind.Version, kind.Name, kind.Plural)
		if kind == DeploymentConfig || kind == Widget {
			text += scaleSubresource
		}
		definitions = append(definitions, text)
	}
	c.apply(t, "", strings.Join(definitions, "---"))
	for _, kind := range kinds {
		testenv.Eventually(t, "the kind "+kind.Name, func() error {
			c.mapper.Reset()
			_, err := c.mapper.KindFor(kind.Resource())
			return err
		})
	}
}

// controller gives each object of a custom kind one child with the same spec,
// which a built-in controller turns into pods.
func (c *Cluster) controller(parent, child Kind) func(context.Context) {
	parents := c.Dynamic.Resource(parent.Resource())
	return func(ctx context.Context) {
		follow := func(object any) {
			// The garbage collector deals with a child made just too late.
			for range 20 {
				if c.applyChild(ctx, object.(*unstructured.Unstructured), child) == nil || ctx.Err() != nil {
					return
				}
				time.Sleep(100 * time.Millisecond)
			}
		}
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ObjectType: &unstructured.Unstructured{},
			ListerWatcher: &cache.ListWatch{
				ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
					return parents.List(ctx, options)
				},
				WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
					return parents.Watch(ctx, options)
				},
			},
			Handler: cache.ResourceEventHandlerFuncs{AddFunc: follow, UpdateFunc: func(_, object any) { follow(object) }},
		})
		informer.RunWithContext(ctx)
	}
}

func (c *Cluster) applyChild(ctx context.Context, parent *unstructured.Unstructured, kind Kind) error {
	child := &unstructured.Unstructured{Object: map[string]any{"apiVersion": kind.APIVersion(), "kind": kind.Name, "spec": parent.Object["spec"]}}
	child.SetName(parent.GetName() + "-1")
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())})
	_, err := c.Dynamic.Resource(kind.Resource()).Namespace(parent.GetNamespace()).Apply(ctx, child.GetName(), child, applyOptions)
	return err
}
