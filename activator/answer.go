package activator

import (
	"errors"
	"fmt"
	"iter"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/http-activator/activator/buffer"
	"github.com/http-activator/activator/scaler"
)

// answer is a response of our own. It is also the error that leads to it.
type answer struct {
	status int
	// proxyError is an error type of RFC 9209.
	proxyError string
	reason     scaler.Reason
	// retry adds Retry-After.
	retry bool
	// page, if set, is HTML to send in place of the one-line body.
	page []byte
}

const (
	requestError = "http_request_error"
	limitReached = "connection_limit_reached"
	unavailable  = "destination_unavailable"
	notFound     = "destination_not_found"

	retryAfterSeconds = "5"
)

var (
	badRequest     = &answer{status: http.StatusBadRequest, proxyError: requestError, reason: "bad-request"}
	clientLeft     = &answer{status: http.StatusBadRequest, proxyError: requestError, reason: "client-left"}
	requestStalled = &answer{status: http.StatusRequestTimeout, proxyError: requestError, reason: "request-stalled"}
	bodyTooLarge   = &answer{status: http.StatusRequestEntityTooLarge, proxyError: requestError, reason: "body-too-large"}
	headerTooLarge = &answer{status: http.StatusRequestHeaderFieldsTooLarge, proxyError: requestError, reason: "header-too-large"}

	noRoute   = &answer{status: http.StatusNotFound, proxyError: notFound, reason: "no-route"}
	notServed = &answer{status: http.StatusNotFound, proxyError: notFound, reason: scaler.ReasonNotServed}

	backendBroke = &answer{status: http.StatusBadGateway, proxyError: "connection_terminated", reason: "backend-broke"}
	badResponse  = &answer{status: http.StatusBadGateway, proxyError: "http_protocol_error", reason: "bad-response"}
	backendTLS   = &answer{status: http.StatusBadGateway, proxyError: "tls_protocol_error", reason: "backend-tls"}

	serviceFull  = tryLater(limitReached, "service-full")
	allFull      = tryLater(limitReached, "activator-full")
	bufferFull   = tryLater(limitReached, "buffer-full")
	spoolFailed  = tryLater("proxy_internal_error", "spool-failed")
	shuttingDown = tryLater("proxy_internal_response", "shutting-down")
	portMismatch = tryLater("proxy_configuration_error", scaler.ReasonPortMismatch)
	stillWaking  = tryLater(unavailable, "waking")

	holdTimedOut     = &answer{status: http.StatusGatewayTimeout, proxyError: unavailable, reason: scaler.ReasonHoldTimeout, retry: true}
	responseTimedOut = &answer{status: http.StatusGatewayTimeout, proxyError: "http_response_timeout", reason: "response-timeout"}
)

func tryLater(proxyError string, reason scaler.Reason) *answer {
	return &answer{status: http.StatusServiceUnavailable, proxyError: proxyError, reason: reason, retry: true}
}

func noWakeAnswer(status int) *answer {
	return &answer{status: status, proxyError: "proxy_internal_response", reason: "no-wake"}
}

func faultAnswer(fault *scaler.Fault) *answer {
	if fault.Reason == scaler.ReasonNotServed {
		return notServed
	}
	return tryLater(unavailable, fault.Reason)
}

func spoolAnswer(err error) *answer {
	if errors.Is(err, buffer.ErrFull) {
		return bufferFull
	}
	return spoolFailed
}

func (a *answer) Error() string { return string(a.reason) }

func (a *answer) body() []byte {
	switch {
	case a.page != nil:
		return a.page
	case a.status == http.StatusNoContent || a.status == http.StatusNotModified:
		return nil
	}
	return fmt.Appendf(nil, "%d %s: %s\n", a.status, http.StatusText(a.status), a.reason)
}

func (a *answer) fields() iter.Seq2[string, string] {
	contentType := "text/plain; charset=utf-8"
	if a.page != nil {
		contentType = "text/html; charset=utf-8"
	}
	return func(yield func(name, value string) bool) {
		_ = yield("Content-Type", contentType) &&
			yield("Cache-Control", "no-store") &&
			yield("X-Content-Type-Options", "nosniff") &&
			yield("Proxy-Status", fmt.Sprintf("http-activator; error=%s; details=%q", a.proxyError, a.reason)) &&
			a.retry && yield("Retry-After", retryAfterSeconds)
	}
}

// http1 renders the whole response.
func (a *answer) http1(headOnly bool, connection string) []byte {
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(response)
	response.SetStatusCode(a.status)
	for name, value := range a.fields() {
		response.Header.Set(name, value)
	}
	if connection != "" {
		response.Header.Set("Connection", connection)
	}
	body := a.body()
	response.Header.SetContentLength(len(body))
	if headOnly {
		body = nil
	}
	return append(response.Header.AppendBytes(nil), body...)
}
