package ledger

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAudit(t *testing.T) {
	const lag = 100 * time.Millisecond
	sent := time.Unix(1000, 0)
	ended := sent.Add(time.Second)
	answer := func(status int, reason, pod string) Exchange {
		return Exchange{ID: "7", Service: "shop", Body: "order", Sent: sent, Ended: ended, Status: status, Reason: reason, Pod: pod}
	}
	direct := func(e Exchange) Exchange {
		e.Direct = true
		return e
	}
	refusable := func(e Exchange) Exchange {
		e.Refusable = true
		return e
	}
	killed := func(earliest, gone time.Time) []Death {
		return []Death{{Service: "shop", Pod: "a", Earliest: earliest, Gone: gone, Killed: true}}
	}
	to := func(pods ...string) (deliveries []Delivery) {
		for _, pod := range pods {
			deliveries = append(deliveries, Delivery{ID: "7", Service: "shop", Pod: pod, Body: "order"})
		}
		return deliveries
	}
	ok, lost := answer(200, "", "a"), answer(0, "", "")
	broke, routerBroke := answer(502, BackendBroke, ""), answer(502, "", "")
	full, expired := answer(503, ServiceFull, ""), answer(504, HoldTimeout, "")
	brief := broke
	brief.Sent = ended.Add(-lag / 2)
	died := killed(sent, ended)
	stopped := []Death{{Service: "shop", Pod: "a", Earliest: sent, Gone: ended}}
	cut := []Delivery{{ID: "7", Service: "shop", Pod: "a", Body: "or", Cut: true}}

	for name, c := range map[string]struct {
		exchange   Exchange
		deliveries []Delivery
		deaths     []Death
		want       Breach
	}{
		"answered once":                  {ok, to("a"), nil, ""},
		"its pod died":                   {broke, to("a"), died, ""},
		"its pod died before reading":    {broke, nil, died, ""},
		"its pod died in the body":       {broke, cut, died, ""},
		"its pod died in the answer":     {lost, to("a"), died, ""},
		"its pod stopped before reading": {broke, nil, stopped, ""},
		"its pod died a moment before":   {broke, to("a"), killed(sent, ended.Add(-lag/2)), ""},
		"the router's pod died":          {direct(routerBroke), nil, died, ""},
		"refused at a tight limit":       {refusable(full), nil, nil, ""},
		"timed out at a tight limit":     {refusable(expired), nil, nil, ""},

		"twice to one pod":             {ok, to("a", "a"), nil, DeliveredTwice},
		"again after a death":          {answer(200, "", "b"), to("a", "b"), died, DeliveredTwice},
		"refused and delivered":        {refusable(full), to("a"), died, RefusedDelivered},
		"timed out and delivered":      {refusable(expired), to("a"), died, RefusedDelivered},
		"refused with room to spare":   {full, nil, died, UntracedError},
		"timed out with time to spare": {expired, nil, died, UntracedError},
		"refused for another reason":   {refusable(answer(503, "shutting-down", "")), nil, died, UntracedError},
		"refused by the router":        {refusable(answer(503, "", "")), nil, died, UntracedError},
		"connection lost":              {lost, nil, died, UntracedError},
		"the activator hung up":        {routerBroke, nil, died, UntracedError},
		"it hung up after delivering":  {routerBroke, to("a"), died, UntracedError},
		"a 502 for another reason":     {direct(answer(502, "bad-response", "")), nil, died, UntracedError},
		"nothing died":                 {broke, nil, nil, UntracedError},
		"another pod died":             {broke, to("b"), died, UntracedError},
		"another Service's pod died":   {broke, nil, []Death{{Service: "mail", Pod: "a", Earliest: sent, Gone: ended}}, UntracedError},
		"its pod had time to answer":   {broke, to("a"), stopped, UntracedError},
		"ended long after the death":   {broke, nil, killed(sent, ended.Add(-lag)), UntracedError},
		"sent just after the death":    {brief, nil, killed(sent, brief.Sent), UntracedError},
		"its pod died later":           {broke, to("a"), killed(ended, ended.Add(time.Second)), UntracedError},
		"answered by nobody":           {answer(200, "no-wake", ""), nil, nil, NotDelivered},
		"another request's answer":     {ok, to("b"), nil, NotDelivered},
		"answered with half its body":  {ok, cut, nil, Altered},
		"a changed body":               {broke, []Delivery{{ID: "7", Service: "shop", Pod: "a", Body: "other"}}, died, Altered},
		"the wrong Service":            {ok, []Delivery{{ID: "7", Service: "mail", Pod: "a", Body: "order"}}, nil, Altered},
		"a stray delivery":             {ok, append(to("a"), Delivery{ID: "8"}), nil, NeverSent},
	} {
		verdict := Audit([]Exchange{c.exchange}, c.deliveries, c.deaths, lag)
		if c.want != "" {
			assert.Equal(t, []Breach{c.want}, slices.Collect(maps.Keys(verdict.Breaches)), name)
			continue
		}
		assert.Empty(t, verdict.Breaches, name)
		refused := verdict.Refused[c.exchange.Reason]
		assert.Equal(t, 1, verdict.Succeeded+verdict.Traced+refused, name)
		assert.Equal(t, c.exchange.Status == 200, verdict.Succeeded == 1, name)
		assert.Equal(t, c.exchange.Refusable, refused == 1, name)
	}
}
