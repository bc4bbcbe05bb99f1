package kube

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var recordSamples = []struct {
	text, targets, fault string
}{
	{text: `[{"kind":"Deployment","name":"web","group":"apps","replicas":3}]`, targets: "Deployment.apps/web=3"},
	{text: `[{"kind":"Deployment","name":"web","replicas":3}]`, targets: "Deployment.apps/web=3"},
	{text: `[{"kind":"Deployment","name":"web","group":"extensions","replicas":3}]`, targets: "Deployment.apps/web=3"},
	{text: `[{"kind":"ReplicationController","name":"web","apiVersion":"v1","replicas":2}]`, targets: "ReplicationController/web=2"},
	{text: `[{"kind":"DeploymentConfig","name":"web","replicas":1}]`, targets: "DeploymentConfig.apps.openshift.io/web=1"},
	{text: `[{"kind":"StatefulSet","name":"db","group":"apps.kruise.io","replicas":1}]`, targets: "StatefulSet.apps.kruise.io/db=1"},
	{text: `[{"kind":"rc","name":"a","replicas":2},{"kind":"ReplicationController","name":"a","replicas":5}]`, targets: "ReplicationController/a=2"},
	{text: ``, fault: "it is missing"},
	{text: `[]`, fault: "lists no workload"},
	{text: `null`, fault: "lists no workload"},
	{text: `[null]`, fault: `"" is not a kind`},
	{text: `{"kind":"Deployment"}`, fault: "not a JSON list"},
	{text: `[{"kind":"Deployment","name":"web","replicas":"3"}]`, fault: "not a JSON list"},
	{text: `[{"kind":"Deployment","name":"web","replicas":4294967297}]`, fault: "not a JSON list"},
	{text: `[{"kind":"Deployment","name":"web","replicas":-1}]`, fault: "-1 is not a replica count"},
	{text: `[{"kind":"Deployment","name":"a/b","replicas":1}]`, fault: "not a workload's name"},
	{text: `[{"kind":"Widget","name":"w","group":"a b","replicas":1}]`, fault: "not an API group"},
}

func TestRecordsOfEveryClientAreReadAndBadOnesNamed(t *testing.T) {
	for _, sample := range recordSamples {
		record := readRecord("web", false, map[string]string{idledAtAnnotation: "2026-01-02T03:04:05Z", targetsAnnotation: sample.text})
		assert.Equal(t, sample.targets, Describe(record.Targets, "%s=%d"), sample.text)
		if sample.fault == "" {
			assert.NoError(t, record.Err, sample.text)
		} else {
			assert.ErrorContains(t, record.Err, sample.fault, sample.text)
			assert.ErrorContains(t, record.Err, targetsAnnotation+" on Service web")
		}
	}
	assert.Nil(t, readRecord("web", false, map[string]string{"other": "x"}))
}

func FuzzIdleRecord(f *testing.F) {
	for _, sample := range recordSamples {
		f.Add("2026-01-02T03:04:05Z", sample.text)
	}
	f.Add("yesterday", recordSamples[0].text)
	f.Fuzz(func(t *testing.T, idledAt, targets string) {
		record := readRecord("web", false, map[string]string{idledAtAnnotation: idledAt, targetsAnnotation: targets})
		if record == nil {
			require.Empty(t, idledAt+targets)
			return
		}
		require.Equal(t, record.Err != nil, len(record.Targets) == 0, "a record has targets or a fault")
		for i, target := range record.Targets {
			require.Regexp(t, `^[a-z0-9][a-z0-9.-]*$`, target.Name, "a name stays one segment of a URL")
			require.GreaterOrEqual(t, target.Replicas, int32(0))
			require.Equal(t, i, indexOf(record.Targets, target), "no workload comes twice")
		}
		if record.Err == nil {
			again := readRecord("web", false, newMarks(record.Targets, time.Now()).annotations())
			require.Equal(t, record.Targets, again.Targets, "what we write reads back the same")
		}
	})
}

func TestMalformedAnnotationsAreNamedAndSkipped(t *testing.T) {
	s := readSettings(map[string]string{
		pausedAnnotation: "yes", replicasAnnotation: "0", targetAnnotation: "web", earlyReleaseAnnotation: " True ",
		"http-activator/hold-timout": "1s", "http-activator/hold-timeout": "1s",
	})
	assert.True(t, s.earlyRelease)
	assert.False(t, s.paused)
	assert.EqualValues(t, 1, s.replicas)
	require.Len(t, s.problems, 4)
	for i, text := range []string{
		"hold-timout: there is no such annotation", `paused: "yes" is not a switch`, `replicas: "0" is not a count`, `target: "web" is not a workload`,
	} {
		assert.ErrorContains(t, s.problems[i], text)
	}
}

func TestTargetsAreWrittenAsForKubectl(t *testing.T) {
	targets, err := parseTargets("deploy/a, StatefulSet.apps/b,replicasets/c,widget.example.com/d.e")
	require.NoError(t, err)
	assert.Equal(t, "Deployment.apps/a=0, StatefulSet.apps/b=0, ReplicaSet.apps/c=0, widget.example.com/d.e=0", Describe(targets, "%s=%d"))
}
