// Package ledger compares what was sent, what was delivered and what was answered.
package ledger

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// The activator's reasons that a soak may provoke.
const (
	BackendBroke = "backend-broke"
	ServiceFull  = "service-full"
	HoldTimeout  = "hold-timeout"
)

// Exchange is one request, as its client saw it.
type Exchange struct {
	ID, Service, Body string
	Sent, Ended       time.Time
	// Status is zero if no whole response came.
	Status int
	// Reason is set for an answer of the activator's own.
	Reason string
	// Pod is the pod that answered, and Text the response's body or the error.
	Pod, Text string
	// Direct is set if the router can reach the Service's pods without the activator.
	Direct bool
	// Refusable is set if the Service's limits are meant to be reached.
	Refusable bool
}

// Delivery is one request, as a pod saw it.
type Delivery struct {
	ID, Service, Pod, Body string
	// Cut is set if the body ended in an error.
	Cut bool
}

// Death is a pod whose connections all closed between Earliest and Gone.
type Death struct {
	Service, Pod   string
	Earliest, Gone time.Time
	// Killed is set if it had no time to answer the requests that it had read.
	Killed bool
}

// Breach is a kind of broken promise.
type Breach string

// The promises that Audit checks.
const (
	DeliveredTwice   Breach = "delivered twice"
	RefusedDelivered Breach = "refused, yet delivered"
	UntracedError    Breach = "an error with no dead pod behind it"
	NotDelivered     Breach = "answered, but not delivered to the pod that answered"
	Altered          Breach = "delivered altered, or to another Service"
	NeverSent        Breach = "delivered, but never sent"
)

// Verdict is the outcome of an Audit.
type Verdict struct {
	Sent, Delivered, Succeeded int
	// Traced counts the errors that a pod's death explains.
	Traced int
	// Refused counts, by reason, the refusals that were due and not delivered.
	Refused map[string]int
	// Breaches describes each request that broke a promise.
	Breaches map[Breach][]string
}

// Audit gives every request and every delivery its place. The news of a death
// may take up to lag to reach a client.
func Audit(exchanges []Exchange, deliveries []Delivery, deaths []Death, lag time.Duration) Verdict {
	verdict := Verdict{Sent: len(exchanges), Delivered: len(deliveries), Refused: map[string]int{}, Breaches: map[Breach][]string{}}
	byID := map[string][]Delivery{}
	for _, delivery := range deliveries {
		byID[delivery.ID] = append(byID[delivery.ID], delivery)
	}
	for _, exchange := range exchanges {
		switch breach := exchange.breach(byID[exchange.ID], deaths, lag); {
		case breach != "":
			verdict.Breaches[breach] = append(verdict.Breaches[breach], fmt.Sprintf("%v; deliveries: %v", exchange, byID[exchange.ID]))
		case exchange.Status == http.StatusOK:
			verdict.Succeeded++
		case exchange.dulyRefused():
			verdict.Refused[exchange.Reason]++
		default:
			verdict.Traced++
		}
		delete(byID, exchange.ID)
	}
	for _, strays := range byID {
		verdict.Breaches[NeverSent] = append(verdict.Breaches[NeverSent], fmt.Sprint(strays))
	}
	return verdict
}

func (e Exchange) breach(deliveries []Delivery, deaths []Death, lag time.Duration) Breach {
	var delivery Delivery
	delivered := len(deliveries) > 0
	if delivered {
		delivery = deliveries[0]
	}
	succeeded := e.Status == http.StatusOK
	switch {
	case len(deliveries) > 1:
		return DeliveredTwice
	case delivered && e.Reason != "" && e.Status != http.StatusBadGateway:
		return RefusedDelivered
	case delivered && (delivery.Service != e.Service || delivery.Body != e.Body && (succeeded || !delivery.Cut)):
		return Altered
	case succeeded && (!delivered || delivery.Pod != e.Pod):
		return NotDelivered
	case !succeeded && !e.dulyRefused() && !e.diedWithAPod(delivery.Pod, deaths, lag):
		return UntracedError
	}
	return ""
}

func (e Exchange) dulyRefused() bool {
	return e.Refusable && (e.Status == http.StatusServiceUnavailable && e.Reason == ServiceFull ||
		e.Status == http.StatusGatewayTimeout && e.Reason == HoldTimeout)
}

// diedWithAPod looks for a death that the request was in time for, and ended
// with. A pod can die with a request that it has not read yet, so pod may be empty.
func (e Exchange) diedWithAPod(pod string, deaths []Death, lag time.Duration) bool {
	return e.pointsAtAPod(pod != "") && slices.ContainsFunc(deaths, func(death Death) bool {
		return death.Service == e.Service && (pod == "" || death.Pod == pod && death.Killed) &&
			e.Sent.Before(death.Gone) && e.Ended.After(death.Earliest) && e.Ended.Before(death.Gone.Add(lag))
	})
}

// pointsAtAPod reports whether the error is one that a dying pod causes.
func (e Exchange) pointsAtAPod(delivered bool) bool {
	switch e.Status {
	case http.StatusBadGateway:
		// The router's own 502 says that its next hop broke, which must not be the activator.
		return e.Reason == BackendBroke || e.Reason == "" && e.Direct
	case 0:
		// Only a pod that has read the request can cut its answer short.
		return delivered
	}
	return false
}

func (e Exchange) String() string {
	return fmt.Sprintf("request %s to %s, sent at %s, got %d %.80q after %s",
		e.ID, e.Service, e.Sent.Format(time.StampMilli), e.Status, e.Text, e.Ended.Sub(e.Sent))
}
