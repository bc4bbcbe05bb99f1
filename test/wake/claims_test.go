package wake

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/http-activator/activator/test/internal/apiproxy"
	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
)

func TestWriteRefusedAfterAnOutageClaimsNoWake(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Replicas: 1}).Idle()
	web.Shut(podapp.Start)
	proxy := ns.APIProxy()
	activator := ns.StartActivator(cluster.ActivatorOptions{Proxy: proxy})

	activator.WaitState(web.Key, "idle")
	proxy.Fail(apiproxy.ScaleWrite, http.StatusForbidden, 1000)
	proxy.DropOut()
	activator.WaitLog("unreachable")
	proxy.Return()
	activator.WaitLog("answers again")
	answer := web.Via(activator.Listen).Start()
	activator.WaitLog("cannot wake yet", "403")
	web.Scale(1)
	activator.WaitService(web.Key, "to stop retrying", func(s binary.Service) bool { return s.Reason == "" })
	web.Open(podapp.Start)

	(<-answer).Require(t, http.StatusOK)
	assert.Empty(t, activator.Logs("woke the service"))
}
