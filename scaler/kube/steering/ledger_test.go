package steering

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sliceOn(service string, ports ...slicePort) *slice {
	return &slice{namespace: "n", service: service, family: families[0], ports: ports}
}

func refuseNone(uint16) bool { return false }

func TestPortSetsSurviveTheirText(t *testing.T) {
	for _, text := range []string{"", "1", "65535", "63-65,8080,20000-24999", "1-65535"} {
		assert.Equal(t, text, parsePortSet(text).String())
	}
	assert.Equal(t, "80", parsePortSet("x,0,9-3,70000,80,-").String())
}

func TestAFreedPortRestsBeforeItIsUsedAgain(t *testing.T) {
	l, now := newLedger(PortRange{100, 101}), time.Now()
	a, b := sliceOn("a", slicePort{number: 100}), sliceOn("b", slicePort{number: 101})
	l.replace(nil, a, now)
	l.replace(nil, b, now)
	l.replace(a, nil, now)

	l.expire(now.Add(portRest - time.Second))
	_, ok := l.allot(claim{service: "n/c"}, refuseNone, now)
	require.False(t, ok)
	l.expire(now.Add(portRest))
	port, _ := l.allot(claim{service: "n/c"}, refuseNone, now)
	assert.EqualValues(t, 100, port)
}

func TestAllotmentsAreDistinctAndRepeatable(t *testing.T) {
	l, now := newLedger(PortRange{100, 110}), time.Now()
	l.replace(nil, sliceOn("old", slicePort{number: 104}), now)
	var got []uint16
	for _, service := range []string{"a", "b", "a"} {
		port, _ := l.allot(claim{service: service}, func(port uint16) bool { return port == 106 }, now)
		got = append(got, port)
	}
	assert.Equal(t, []uint16{105, 107, 105}, got)
	l.expire(now.Add(portRest))
	assert.Empty(t, l.promised)
}

func TestTheFirstClaimKeepsAPort(t *testing.T) {
	l, now := newLedger(DefaultPorts), time.Now()
	port := slicePort{number: 20000}
	first, second := sliceOn("first", port), sliceOn("second", port)
	l.replace(nil, first, now)
	l.replace(nil, second, now)
	assert.Empty(t, l.replace(first, sliceOn("first", port), now), "a change of addresses must not reorder claims")
	assert.True(t, l.admits(20000, first.claimOf(port)))
	assert.False(t, l.admits(20000, second.claimOf(port)))
	assert.False(t, l.admits(20000, claim{service: "n/third", shared: true}))
}

func TestAFullRangeIsNotSearchedAgainUntilAPortMayBeHad(t *testing.T) {
	l, now := newLedger(PortRange{100, 102}), time.Now()
	allot := func(service string, refused uint16) uint16 {
		port, _ := l.allot(claim{service: service}, func(port uint16) bool { return port == refused }, now)
		return port
	}
	require.Equal(t, []uint16{100, 101, 0}, []uint16{allot("a", 102), allot("b", 102), allot("c", 102)})

	delete(l.resting, 100) // Only a search would find this.
	assert.Zero(t, allot("d", 102))
	l.resting[100] = now

	assert.EqualValues(t, 102, allot("e", 0))
	assert.Zero(t, allot("f", 0))
	l.expire(now.Add(portRest))
	assert.NotZero(t, allot("f", 0))
}
