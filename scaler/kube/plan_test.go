package kube

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var rollout = metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Rollout", Name: "web", Controller: new(true)}

func TestOnlyAnOptInOrARecordGetsAServiceServed(t *testing.T) {
	w := newWorld()
	w.addWorkload(deployments, "web", "app=web,role=admin", 0)
	w.addService("idled", "app=web", idled(0, "deploy/web=2"))
	w.addService("sibling", "role=admin")
	w.addService("refusing", "app=web", map[string]string{enabledAnnotation: "false"})
	w.addService("willing", "app=a", optIn)
	w.addService("unclear", "app=b", map[string]string{enabledAnnotation: "no"})
	w.addService("plain", "app=c")
	served := func() (names []string) {
		for _, key := range w.keys() {
			if w.facts(key).info(false).Served {
				names = append(names, key.Name)
			}
		}
		return names
	}

	assert.ElementsMatch(t, []string{"idled", "sibling", "willing"}, served())
	w.putNamespace("ns", true)
	assert.ElementsMatch(t, []string{"idled", "sibling", "willing", "plain"}, served())
}

func TestARecordBeatsTheAnnotationWhichBeatsTheSelector(t *testing.T) {
	w := newWorld()
	w.deploy("web", 0)
	counted, named := map[string]string{replicasAnnotation: "4"}, map[string]string{targetAnnotation: "sts/db"}

	w.addService("web", "app=web")
	assert.Equal(t, "Deployment.apps/web=1", w.plan("web"))
	w.addService("web", "app=web", counted, named)
	assert.Equal(t, "StatefulSet.apps/db=4", w.plan("web"))
	w.addService("web", "app=web", counted, named, idled(0, "rc/old=2", "rc/uncounted=0"))
	assert.Equal(t, "ReplicationController/old=2, ReplicationController/uncounted=4", w.plan("web"))

	w.addService("web", "app=web", map[string]string{targetAnnotation: "db"})
	assert.Equal(t, ReasonNoTarget, w.of("web").plan.Fault.Reason, "a mistyped target must not fall back on the selector")
	w.addService("web", "app=web", map[string]string{targetsAnnotation: "{"})
	assert.Equal(t, "Deployment.apps/web=1", w.plan("web"), "a malformed record is skipped")
}

func TestTheLatestRecordHasTheRightCount(t *testing.T) {
	w := newWorld()
	w.deploy("web", 0)
	w.addService("web", "app=web", idled(0, "deploy/web=2"))
	old := &endpointsObject{ObjectMeta: w.meta("web")}
	old.Annotations = idled(time.Minute, "deploy/web=3")
	w.putOldRecord(keyOf("web"), trimEndpoints(old))
	assert.Equal(t, "Deployment.apps/web=3", w.plan("web"))

	w.addService("admin", "app=web", idled(time.Hour, "deploy/web=5"))
	assert.Equal(t, "Deployment.apps/web=5", w.plan("web"))
	assert.Len(t, w.of("web").plan.Records, 3, "a wake clears them all")
}

func TestTheIdleHalfOfABlueGreenPairIsLeftAtZero(t *testing.T) {
	w := newWorld()
	w.addWorkload(deployments, "blue", "app=web", 0)
	w.addWorkload(deployments, "green", "app=web", 3)
	w.addService("web", "app=web", optIn)
	assert.Equal(t, "Deployment.apps/green=1", w.plan("web"))
}

func TestAnOwnerIsScaledInPlaceOfItsRevisions(t *testing.T) {
	w := newWorld()
	w.addWorkload(replicaSets, "web-1", "app=web", 0, rollout)
	w.addWorkload(replicaSets, "web-2", "app=web", 0, rollout)
	w.addService("web", "app=web", optIn)
	assert.Equal(t, "Rollout.example.com/web=1", w.plan("web"))
	assert.Nil(t, w.of("web").plan.Targets[0].otherwise, "an old revision is never scaled")

	w.addWorkload(statefulSets, "db", "app=db", 0, rollout)
	w.addService("db", "app=db", optIn)
	assert.Equal(t, "StatefulSet.apps/db", w.of("db").plan.Targets[0].otherwise.String())
}

func TestSiblingsOfAKindThatIsNotWatchedAreFoundBySelector(t *testing.T) {
	w := newWorld()
	w.addService("wider", "app=web")
	w.addService("narrower", "app=web,tier=front,track=canary")
	concerned := w.concerned(func() { w.addService("web", "app=web,tier=front", idled(0, "widget.example.com/web=2")) })

	assert.Equal(t, []string{"web", "wider"}, concerned)
	assert.Equal(t, "widget.example.com/web=2", w.plan("wider"))
	assert.Empty(t, w.plan("narrower"))
}

func TestAnOperatorsOtherWorkloadsDoNotMakeAServiceUp(t *testing.T) {
	w := newWorld()
	w.addWorkload(deployments, "server", "app=server", 0, rollout)
	w.addWorkload(deployments, "cache", "app=cache", 1, rollout)
	w.addService("server", "app=server", optIn)
	assert.False(t, w.of("server").up())
	assert.True(t, w.of("server").zero())
}

func TestADeploymentConfigIsFoundByTheLabelThatOpenShiftAdds(t *testing.T) {
	w := newWorld()
	config := trimConfig(&unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"namespace": "ns", "name": "web"},
		"spec":     map[string]any{"template": map[string]any{"metadata": map[string]any{"labels": map[string]any{"app": "shop"}}}},
	}})
	w.putWorkload(config.ref(), config)
	w.addService("web", "app=shop,deploymentconfig=web", optIn)
	assert.Equal(t, "DeploymentConfig.apps.openshift.io/web=1", w.plan("web"))
}
