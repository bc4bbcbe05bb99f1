package deploy

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	routerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	prioritiesv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/priority/previous_priorities/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"sigs.k8s.io/yaml"

	"github.com/http-activator/activator/test/internal/binary"
	"github.com/http-activator/activator/test/internal/cluster"
	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/testenv"
)

// longestWait is how long the activator may stay silent, by its own defaults.
func longestWait(t *testing.T) (wait time.Duration) {
	help := binary.Run(t, "serve", "--help").Stdout
	for _, flag := range []string{"--hold-timeout", "--response-timeout"} {
		match := regexp.MustCompile(flag + ` .*\(default "?(\w+)`).FindStringSubmatch(help)
		require.NotNil(t, match, "no default for %s in:\n%s", flag, help)
		duration, err := time.ParseDuration(match[1])
		require.NoError(t, err)
		wait += duration
	}
	return wait
}

func read(t *testing.T, path ...string) []byte {
	content, err := os.ReadFile(testenv.Path(path...))
	require.NoError(t, err)
	return content
}

func TestHAProxyOutlastsAHold(t *testing.T) {
	match := regexp.MustCompile(`(?m)^ +timeout server (\w+)$`).FindSubmatch(read(t, "deploy", "haproxy", "haproxy.cfg"))
	require.NotNil(t, match)
	timeout, err := time.ParseDuration(string(match[1]))
	require.NoError(t, err)
	assert.Greater(t, timeout, longestWait(t))
}

func TestHAProxyPassesOnThatAHeldClientLeft(t *testing.T) {
	t.Parallel()
	ns := cluster.NewNamespace(t)
	web := ns.Deploy(cluster.App{Name: "web", Annotations: cluster.OptIn()})
	web.Shut(podapp.Start)
	ns.KubeProxy()
	activator := ns.StartActivator(cluster.ActivatorOptions{})
	haproxy := ns.HAProxy(web.ClusterIP(), activator.Listen)

	client := send(t, haproxy.Address, "POST / HTTP/1.1\r\nHost: "+web.Host+"\r\nContent-Length: 3\r\n\r\npay")
	activator.WaitHeld(web.Key, 1)
	require.NoError(t, client.Close())
	activator.WaitHeld(web.Key, 0)

	web.Open(podapp.Start)
	web.Via(haproxy.Address).Send().Require(t, http.StatusOK)
	assert.Len(t, web.Ledger(), 1)
}

type validated interface {
	proto.Message
	ValidateAll() error
}

// unpack validates a typed_config, which its parent's rules do not look into.
func unpack[Message validated](t *testing.T, packed *anypb.Any, into Message) Message {
	require.NoError(t, packed.UnmarshalTo(into))
	require.NoError(t, into.ValidateAll())
	return into
}

func TestEnvoyConfigurationMeetsEnvoysRulesAndOutlastsAHold(t *testing.T) {
	file := read(t, "deploy", "envoy", "envoy.yaml")
	asJSON, err := yaml.YAMLToJSONStrict(file)
	require.NoError(t, err)
	var bootstrap bootstrapv3.Bootstrap
	require.NoError(t, protojson.Unmarshal(asJSON, &bootstrap))
	require.NoError(t, bootstrap.ValidateAll())

	resources := bootstrap.GetStaticResources()
	manager := unpack(t, resources.GetListeners()[0].GetFilterChains()[0].GetFilters()[0].GetTypedConfig(), &managerv3.HttpConnectionManager{})
	route := manager.GetRouteConfig().GetVirtualHosts()[0].GetRoutes()[0].GetRoute()
	unpack(t, manager.GetHttpFilters()[0].GetTypedConfig(), &routerv3.Router{})
	unpack(t, route.GetRetryPolicy().GetRetryPriority().GetTypedConfig(), &prioritiesv3.PreviousPrioritiesConfig{})
	require.Equal(t, 3, strings.Count(string(file), "typed_config:"), "validate the new typed_config too")

	assert.Equal(t, resources.GetClusters()[0].GetName(), route.GetCluster())
	assert.Greater(t, manager.GetStreamIdleTimeout().AsDuration(), longestWait(t))
	require.NotNil(t, route.GetTimeout(), "the default is 15s")
	assert.Zero(t, route.GetTimeout().AsDuration())
	assert.Equal(t, "connect-failure", route.GetRetryPolicy().GetRetryOn(), "anything more may deliver a request twice")
}
