package routes_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/routes"
)

type routedRequest struct {
	method, host, path, query []byte
	headers                   map[string][]byte
}

func (r *routedRequest) Method() []byte            { return r.method }
func (r *routedRequest) Host() []byte              { return r.host }
func (r *routedRequest) Path() []byte              { return r.path }
func (r *routedRequest) Query() []byte             { return r.query }
func (r *routedRequest) Header(name string) []byte { return r.headers[name] }

func requestFor(host, target string) *routedRequest {
	path, query, _ := strings.Cut(target, "?")
	return &routedRequest{method: []byte("GET"), host: []byte(host), path: []byte(path), query: []byte(query)}
}

func backend(service string) []routes.Backend { return routes.To(routes.Target{Service: service}) }

func claim(namespace string, second int64) routes.Claim {
	return routes.Claim{Namespace: namespace, Since: time.Unix(second, 0)}
}

func routerOf(rules ...routes.Rule) *routes.Router {
	router := routes.NewRouter()
	for i, rule := range rules {
		router.Set(fmt.Sprint(i), []routes.Rule{rule})
	}
	return router
}

// assertRoutes takes "host/path" to the service, or to "" for no match.
func assertRoutes(t *testing.T, router *routes.Router, want map[string]string) {
	t.Helper()
	for url, service := range want {
		host, path, _ := strings.Cut(url, "/")
		target, ok := router.Match(requestFor(host, "/"+path))
		assert.Equal(t, service, target.Service, url)
		assert.Equal(t, service != "", ok, url)
	}
}

func TestHostsMatchFromTheClosestToTheWidest(t *testing.T) {
	assertRoutes(t, routerOf(
		routes.Rule{Host: "Shop.example.com.", Backends: backend("exact")},
		routes.Rule{Host: "api.example.com", Path: "/v1", Backends: backend("api")},
		routes.Rule{Host: "*.example.com", Backends: backend("deep")},
		routes.Rule{Host: "*.eu.example.com", OneLabel: true, Backends: backend("one")},
		routes.Rule{Host: "[::1]", Backends: backend("six")},
		routes.Rule{Host: "*", Backends: backend("any")},
	), map[string]string{
		"shop.example.com": "exact", "SHOP.Example.COM.:8080": "exact", "shop.example.com:": "exact",
		"api.example.com/v1": "api", "api.example.com/v2": "deep",
		"a.b.example.com": "deep", "a.eu.example.com": "one", "a.b.eu.example.com": "deep",
		"example.com": "any", ".example.com": "any", "badexample.com": "any", "": "any",
		"[::1]:80": "six", "shop.web.svc": "any", strings.Repeat("a", 300) + ".example.com": "any",
	})
}

func TestPathsMatchByTheirType(t *testing.T) {
	assertRoutes(t, routerOf(
		routes.Rule{Host: "h", Path: "/", Backends: backend("root")},
		routes.Rule{Host: "h", Path: "/api/", Backends: backend("api")},
		routes.Rule{Host: "h", Path: "/api/v2", Backends: backend("v2")},
		routes.Rule{Host: "h", Path: "/api/v2", PathType: routes.PathExact, Backends: backend("exact")},
		routes.Rule{Host: "h", Path: "/img", PathType: routes.PathCharacters, Backends: backend("img")},
		routes.Rule{Host: "h", Path: "/café", Backends: backend("cafe")},
		routes.Rule{Host: "h", PathPattern: regexp.MustCompile(`^/api/\d+$`), Backends: backend("number")},
	), map[string]string{
		"h/": "root", "h/api": "api", "h/api/": "api", "h/apis": "root", "h/API": "root",
		"h/api/v2": "exact", "h/api/v2/": "v2", "h/api/v22": "api", "h/api/22": "number",
		"h/%61pi/x": "api", "h/api%2Fv2": "root", "h/api//v2": "api", "h/api/%": "api",
		"h/imgs": "img", "h/caf%C3%a9/x": "cafe",
	})
}

func TestMethodsHeadersAndQueriesNarrowARule(t *testing.T) {
	router := routerOf(
		routes.Rule{Host: "h", Backends: backend("plain")},
		routes.Rule{Host: "h", Query: []routes.Field{{Name: "v", Value: "a b"}}, Backends: backend("query")},
		routes.Rule{Host: "h", Headers: []routes.Field{{Name: "Tier", Pattern: regexp.MustCompile("^g")}}, Backends: backend("header")},
		routes.Rule{Host: "h", Method: "POST", Backends: backend("method")},
	)
	assertRoutes(t, router, map[string]string{
		"h/?x&v=a+b": "query", "h/?%76=a%20b": "query", "h/?v=a": "plain", "h/?v=c&v=a+b": "plain",
	})
	request := requestFor("h", "/?v=a+b")
	request.headers = map[string][]byte{"Tier": []byte("gold")}
	target, _ := router.Match(request)
	assert.Equal(t, "header", target.Service)
	request.method = []byte("POST")
	target, _ = router.Match(request)
	assert.Equal(t, "method", target.Service)
}

func TestTheOldestClaimOwnsAHostInEveryOrder(t *testing.T) {
	rules := []routes.Rule{
		{Host: "h.test", Path: "/a", Claim: claim("old", 1), Backends: backend("old/a")},
		{Host: "h.test", Path: "/b", Claim: claim("old", 9), Backends: backend("old/b")},
		{Host: "h.test", Path: "/b", Claim: claim("old", 10), Backends: backend("old/again")},
		{Host: "h.test", Path: "/", Claim: claim("young", 2), Backends: backend("young/all")},
		{Host: "h.test", Path: "/a/x", Claim: claim("tied", 1), Backends: backend("tied/x")},
		{Host: "h.test", Path: "/file", Backends: backend("file")},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		router := routes.NewRouter()
		for _, i := range random.Perm(len(rules)) {
			router.Set(fmt.Sprint(i), rules[i:i+1])
		}
		assertRoutes(t, router, map[string]string{"h.test/a/x": "old/a", "h.test/b": "old/b", "h.test/c": "", "h.test/file": "file"})
		router.Set("0", nil)
		router.Set("4", nil)
		assert.Equal(t, "young", router.Owner("h.test"))
		assertRoutes(t, router, map[string]string{"h.test/b": "young/all"})
	}
}

func TestWideRulesCaptureNeitherOwnedHostsNorClusterNames(t *testing.T) {
	assertRoutes(t, routerOf(
		routes.Rule{Host: "shop.test", Path: "/cart", Claim: claim("shop", 5), Backends: backend("shop/cart")},
		routes.Rule{Host: "mine.test", Path: "/x", Claim: claim("wide", 1), Backends: backend("wide/x")},
		routes.Rule{Host: "*.test", OneLabel: true, Path: "/w", Claim: claim("wide", 1), Backends: backend("wide/wild")},
		routes.Rule{Host: "*", Claim: claim("wide", 1), Backends: backend("wide/any")},
		routes.Rule{Host: "*", Path: "/other", Claim: claim("other", 2), Backends: backend("other/any")},
		routes.Rule{Host: "cart.shop.svc", Claim: claim("wide", 1), Backends: backend("wide/thief")},
	), map[string]string{
		"shop.test/cart": "shop/cart", "shop.test/w": "", "shop.test/": "",
		"mine.test/w": "wide/wild", "mine.test/other": "wide/any",
		"a.b.test/other": "other/any", "10.0.0.1/": "wide/any", "localhost/": "wide/any",
		"cart.shop.svc/": "", "cart.shop.svc.cluster.local./": "", "cart/": "",
	})
}

func TestALastResortLosesToEveryPath(t *testing.T) {
	assertRoutes(t, routerOf(
		routes.Rule{Host: "h", LastResort: true, Claim: claim("n", 1), Backends: backend("default")},
		routes.Rule{Host: "h", Claim: claim("n", 2), Backends: backend("root")},
		routes.Rule{Host: "h", Path: "/closed", Claim: claim("n", 2)},
	), map[string]string{"h/": "root", "h/closed": ""})
}

func TestSetReplacesOnlyItsOwnSource(t *testing.T) {
	router := routerOf(routes.Rule{Host: "a", Backends: backend("a")}, routes.Rule{Host: "b", Backends: backend("b")})
	router.Set("0", []routes.Rule{{Host: "c", Backends: backend("c")}})
	assertRoutes(t, router, map[string]string{"a": "", "b": "b", "c": "c"})
}

func TestBackendsShareByWeightAmongThoseServed(t *testing.T) {
	router := routerOf(routes.Rule{Host: "h", Backends: []routes.Backend{
		{Target: routes.Target{Service: "never"}},
		{Target: routes.Target{Service: "one"}, Weight: 1},
		{Target: routes.Target{Service: "three"}, Weight: 3},
		{Weight: 4},
	}})
	shares := func() map[string]float64 {
		const draws = 40000
		shares := map[string]float64{}
		for range draws {
			target, _ := router.Match(requestFor("h", "/"))
			shares[target.Service] += 1.0 / draws
		}
		return shares
	}
	assert.InDeltaMapValues(t, map[string]float64{"one": 0.125, "three": 0.375, "": 0.5}, shares(), 0.02)
	router.PreferServed(func(service string) bool { return service == "one" || service == "never" })
	assert.InDeltaMapValues(t, map[string]float64{"one": 1}, shares(), 0.001)
}

func TestServerNamesMatchOnlyBackendsThatSpeakTLS(t *testing.T) {
	secure := func(service string) []routes.Backend {
		return routes.To(routes.Target{Service: service, TLS: routes.BackendTLS{ServerName: service}})
	}
	router := routerOf(
		routes.Rule{Host: "plain.test", Backends: backend("plain")},
		routes.Rule{Host: "through.test", Passthrough: true, Backends: backend("through")},
		routes.Rule{Host: "again.test", Path: "/a/b", Backends: secure("narrow")},
		routes.Rule{Host: "again.test", Path: "/a", Backends: secure("wide")},
	)
	for name, want := range map[string]string{"plain.test": "", "THROUGH.test": "through", "again.test": "wide", "": ""} {
		target, _ := router.MatchServerName(name)
		assert.Equal(t, want, target.Service, name)
	}
	assertRoutes(t, router, map[string]string{"through.test/": ""})
}

func TestMatchDoesNotAllocate(t *testing.T) {
	router := routerOf(routes.Rule{
		Host: "*.example.com", Path: "/api", Method: "GET", Query: []routes.Field{{Name: "v", Value: "1"}},
		Backends: append(backend("a"), backend("b")...),
	})
	request := requestFor("A."+strings.Repeat("b", 60)+".Example.com:80", "/api/x?v=1")
	_, ok := router.Match(request)
	require.True(t, ok)
	assert.Zero(t, testing.AllocsPerRun(100, func() { router.Match(request) }))
}

// FuzzHostMatching holds the router to a description of the same rules in
// regular expressions.
func FuzzHostMatching(f *testing.F) {
	for _, seed := range []string{
		"shop.test", "SHOP.test.:80", "a.shop.test", "a.b.shop.test", ".shop.test", "*.shop.test", "*", "",
		"shop.test..", "xshop.test", "shop.test:80:80", "[::1]:80", "[", "a.b.deep.test", "..deep.test", "\xff.shop.test",
	} {
		f.Add(seed)
	}
	router := routerOf(
		routes.Rule{Host: "shop.test", Backends: backend("exact")},
		routes.Rule{Host: "*.shop.test", OneLabel: true, Backends: backend("one")},
		routes.Rule{Host: "*.deep.test", Backends: backend("deep")},
	)
	const shop, deep, test = `[sS][hH][oO][pP]`, `[dD][eE][eE][pP]`, `\.[tT][eE][sS][tT]\.?(:[^:]*)?$`
	patterns := map[string]*regexp.Regexp{
		"exact": regexp.MustCompile(`^` + shop + test),
		"one":   regexp.MustCompile(`^[^.:]+\.` + shop + test),
		"deep":  regexp.MustCompile(`^[^:]+\.` + deep + test),
	}
	f.Fuzz(func(t *testing.T, host string) {
		target, ok := router.Match(requestFor(host, "/"))
		require.Equal(t, target.Service != "", ok)
		if len(host) > 253 || strings.HasPrefix(host, "[") || strings.Count(host, ":") > 1 {
			return
		}
		for service, pattern := range patterns {
			require.Equal(t, pattern.MatchString(host), target.Service == service, "%q for %s", host, service)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, hosts := range []int{1, 5000} {
		b.Run(fmt.Sprint(hosts), func(b *testing.B) {
			router := routes.NewRouter()
			for i := range hosts {
				router.Set(fmt.Sprint(i), []routes.Rule{{Host: fmt.Sprintf("app%d.example.com", i), Backends: backend("app")}})
			}
			request := requestFor("app0.example.com", "/index.html")
			for b.Loop() {
				router.Match(request)
			}
		})
	}
}
