package steering

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/http-activator/activator/scaler/kube"
)

// directory is Services and Routes, and counts the questions put to it.
type directory struct {
	clusterIPs, hosts map[string][]string
	asked             int
}

func (d *directory) Ready() error                         { return nil }
func (d *directory) PodPorts(string) []int                { d.asked++; return nil }
func (d *directory) PodPortServices(host string) []string { d.asked++; return d.hosts[host] }
func (d *directory) ServicesAt(ip string) []string        { d.asked++; return d.clusterIPs[ip] }
func (d *directory) Service(string) (kube.ServiceInfo, bool) {
	d.asked++
	return kube.ServiceInfo{}, true
}

func TestASharedPortGuessesOnlyWhatIsCertain(t *testing.T) {
	s, _, _ := newJoinedSteerer(t)
	cluster := &directory{
		clusterIPs: map[string][]string{"10.96.0.1": {"n/web"}, "10.96.0.2": {"m/web"}, "fd00::3": {"n/api"}},
		hosts:      map[string][]string{"one.test": {"n/api", "n/unsteered"}, "two.test": {"n/api", "n/web"}},
	}
	s.services, s.routes = cluster, cluster
	port := slicePort{number: 8443, shared: true}
	picks := func(want map[string]string) {
		for host, service := range want {
			target, _ := s.pickShared(8443, host)
			assert.Equal(t, service, target.Service, host)
		}
	}
	s.sliceChanged("n/web", sliceOn("web", port))
	picks(map[string]string{"": "n/web", "web": "n/web", "unknown.test": "", "web.n.example.com": ""})

	twin := sliceOn("web", port)
	twin.namespace = "m"
	s.sliceChanged("m/web", twin)
	s.sliceChanged("n/api", sliceOn("api", port))
	picks(map[string]string{
		"": "", "web": "", "api": "n/api", "web.m": "m/web", "web.n.svc": "n/web",
		"web.m.svc.cluster.local.": "m/web", "10.96.0.2": "m/web", "fd00::3": "n/api",
		"one.test": "n/api", "two.test": "",
	})
}

func TestAServiceSharesAPortUntilItsLastSliceGoes(t *testing.T) {
	s, _, _ := newJoinedSteerer(t)
	s.services, s.routes = &directory{}, &directory{}
	for _, key := range []string{"v4", "v6"} {
		s.sliceChanged(key, sliceOn("web", slicePort{number: 8443, shared: true}))
	}
	s.sliceChanged("v4", nil)
	target, _ := s.pickShared(8443, "web")
	assert.Equal(t, "n/web", target.Service)
	s.sliceChanged("v6", nil)
	assert.Empty(t, s.ledger.sharers)
}

func TestAnUnknownHostCostsNoQuestionForEachService(t *testing.T) {
	s, _, _ := newJoinedSteerer(t)
	cluster := &directory{}
	s.services, s.routes = cluster, cluster
	for i := range 100 {
		name := fmt.Sprint("web-", i)
		s.sliceChanged(name, sliceOn(name, slicePort{number: 8443, shared: true}))
	}
	_, found := s.pickShared(8443, "unknown.test")
	assert.False(t, found)
	assert.Equal(t, 2, cluster.asked)
}
