package soak

import (
	"cmp"
	"strconv"

	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/internal/traffic"
	"github.com/http-activator/activator/test/soak/ledger"
)

func exchanges(results traffic.Results, services []*service) []ledger.Exchange {
	list := make([]ledger.Exchange, len(results))
	for i, result := range results {
		// The load takes the Services in turn.
		number, _ := strconv.Atoi(traffic.ID(result))
		s := services[number%len(services)]
		list[i] = ledger.Exchange{
			ID: traffic.ID(result), Service: s.Name, Body: s.request.Body, Sent: result.Timestamp, Ended: result.End(),
			Status: int(result.Code), Ours: result.Headers.Get("Proxy-Status") != "",
			Pod: result.Headers.Get(podapp.PodHeader), Text: cmp.Or(string(result.Body), result.Error),
		}
	}
	return list
}

func deliveries(services []*service) (list []ledger.Delivery) {
	for _, s := range services {
		for _, delivery := range s.Ledger() {
			list = append(list, ledger.Delivery{ID: delivery.ID, Service: s.Name, Pod: delivery.Pod, Body: delivery.Body, Cut: delivery.Truncated})
		}
	}
	return list
}

func countHeld(results traffic.Results) (count int) {
	for _, result := range results {
		if (traffic.Answer{Header: result.Headers}).Held() {
			count++
		}
	}
	return count
}
