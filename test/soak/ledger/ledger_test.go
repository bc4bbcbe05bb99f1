package ledger

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAudit(t *testing.T) {
	sent := time.Unix(1000, 0)
	ended := sent.Add(time.Second)
	answer := func(status int, ours bool, pod string) Exchange {
		return Exchange{ID: "7", Service: "shop", Body: "order", Sent: sent, Ended: ended, Status: status, Ours: ours, Pod: pod}
	}
	to := func(pods ...string) (deliveries []Delivery) {
		for _, pod := range pods {
			deliveries = append(deliveries, Delivery{ID: "7", Service: "shop", Pod: pod, Body: "order"})
		}
		return deliveries
	}
	ok, broke, refused, lost := answer(200, false, "a"), answer(502, true, ""), answer(503, true, ""), answer(0, false, "")
	died := []Death{{"shop", "a", sent, ended}}
	cut := []Delivery{{ID: "7", Service: "shop", Pod: "a", Body: "or", Cut: true}}

	for name, c := range map[string]struct {
		exchange   Exchange
		deliveries []Delivery
		deaths     []Death
		want       Breach
	}{
		"answered once":               {ok, to("a"), nil, ""},
		"its pod died":                {broke, to("a"), died, ""},
		"its pod died before reading": {broke, nil, died, ""},
		"its pod died in the body":    {broke, cut, died, ""},
		"its pod died in the answer":  {lost, to("a"), died, ""},

		"twice to one pod":            {ok, to("a", "a"), nil, DeliveredTwice},
		"again after a death":         {answer(200, false, "b"), to("a", "b"), died, DeliveredTwice},
		"refused and delivered":       {refused, to("a"), died, RefusedDelivered},
		"timed out and delivered":     {answer(504, true, ""), to("a"), died, RefusedDelivered},
		"refused":                     {refused, nil, died, UntracedError},
		"refused by the router":       {answer(503, false, ""), nil, died, UntracedError},
		"connection lost":             {lost, nil, died, UntracedError},
		"nothing died":                {broke, nil, nil, UntracedError},
		"another pod died":            {broke, to("b"), died, UntracedError},
		"another Service's pod died":  {broke, nil, []Death{{"mail", "a", sent, ended}}, UntracedError},
		"a pod died earlier":          {broke, nil, []Death{{"shop", "a", sent.Add(-time.Minute), sent.Add(-slack)}}, UntracedError},
		"its pod died later":          {broke, to("a"), []Death{{"shop", "a", ended, ended.Add(time.Second)}}, UntracedError},
		"answered by nobody":          {answer(200, true, ""), nil, nil, NotDelivered},
		"another request's answer":    {ok, to("b"), nil, NotDelivered},
		"answered with half its body": {ok, cut, nil, Altered},
		"a changed body":              {broke, []Delivery{{ID: "7", Service: "shop", Pod: "a", Body: "other"}}, died, Altered},
		"the wrong Service":           {ok, []Delivery{{ID: "7", Service: "mail", Pod: "a", Body: "order"}}, nil, Altered},
		"a stray delivery":            {ok, append(to("a"), Delivery{ID: "8"}), nil, NeverSent},
	} {
		verdict := Audit([]Exchange{c.exchange}, c.deliveries, c.deaths)
		if c.want != "" {
			assert.Equal(t, []Breach{c.want}, slices.Collect(maps.Keys(verdict.Breaches)), name)
			continue
		}
		assert.Empty(t, verdict.Breaches, name)
		assert.Equal(t, 1, verdict.Succeeded+verdict.Traced, name)
		assert.Equal(t, c.exchange.Status != 200, verdict.Traced == 1, name)
	}
}
