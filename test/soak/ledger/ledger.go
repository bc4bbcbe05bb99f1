// Package ledger compares what was sent, what was delivered and what was answered.
package ledger

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// slack is how long after a pod was seen dead a request may still have reached
// it. A dying pod closes its connections one by one.
const slack = 500 * time.Millisecond

// Exchange is one request, as its client saw it.
type Exchange struct {
	ID, Service, Body string
	Sent, Ended       time.Time
	// Status is zero if no whole response came.
	Status int
	// Ours is set for an answer of the activator's own.
	Ours bool
	// Pod is the pod that answered, and Text the response's body or the error.
	Pod, Text string
}

// Delivery is one request, as a pod saw it.
type Delivery struct {
	ID, Service, Pod, Body string
	// Cut is set if the body ended in an error.
	Cut bool
}

// Death is a pod that stopped serving, between Earliest and Seen.
type Death struct {
	Service, Pod   string
	Earliest, Seen time.Time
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
	// Breaches describes each request that broke a promise.
	Breaches map[Breach][]string
}

// Audit gives every request and every delivery its place.
func Audit(exchanges []Exchange, deliveries []Delivery, deaths []Death) Verdict {
	verdict := Verdict{Sent: len(exchanges), Delivered: len(deliveries), Breaches: map[Breach][]string{}}
	byID := map[string][]Delivery{}
	for _, delivery := range deliveries {
		byID[delivery.ID] = append(byID[delivery.ID], delivery)
	}
	for _, exchange := range exchanges {
		switch breach := exchange.breach(byID[exchange.ID], deaths); {
		case breach != "":
			verdict.Breaches[breach] = append(verdict.Breaches[breach], fmt.Sprintf("%v; deliveries: %v", exchange, byID[exchange.ID]))
		case exchange.Status == http.StatusOK:
			verdict.Succeeded++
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

func (e Exchange) breach(deliveries []Delivery, deaths []Death) Breach {
	var delivery Delivery
	delivered := len(deliveries) > 0
	if delivered {
		delivery = deliveries[0]
	}
	succeeded := e.Status == http.StatusOK
	switch {
	case len(deliveries) > 1:
		return DeliveredTwice
	case delivered && e.Ours && e.Status != http.StatusBadGateway:
		return RefusedDelivered
	case delivered && (delivery.Service != e.Service || delivery.Body != e.Body && (succeeded || !delivery.Cut)):
		return Altered
	case succeeded && (!delivered || delivery.Pod != e.Pod):
		return NotDelivered
	case !succeeded && !e.diedWithAPod(delivery.Pod, deaths):
		return UntracedError
	}
	return ""
}

// diedWithAPod looks for a death during the request. A pod can die with a
// request that it has not read yet, so pod may be empty.
func (e Exchange) diedWithAPod(pod string, deaths []Death) bool {
	// Without a delivery, a lost connection could as well be the activator's doing.
	if broke := e.Status == http.StatusBadGateway || e.Status == 0 && pod != ""; !broke {
		return false
	}
	return slices.ContainsFunc(deaths, func(death Death) bool {
		return death.Service == e.Service && (pod == "" || death.Pod == pod) &&
			e.Ended.After(death.Earliest) && e.Sent.Before(death.Seen.Add(slack))
	})
}

func (e Exchange) String() string {
	return fmt.Sprintf("request %s to %s, sent at %s, got %d %.80q after %s",
		e.ID, e.Service, e.Sent.Format(time.StampMilli), e.Status, e.Text, e.Ended.Sub(e.Sent))
}
