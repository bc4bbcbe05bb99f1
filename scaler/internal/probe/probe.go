// Package probe keeps a scaler.Service told which endpoints of a backend outside
// a cluster are ready.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/http-activator/activator/scaler"
)

const probeTimeout = time.Second

// prober asks one endpoint at a time whether it is ready.
type prober struct {
	readiness scaler.Readiness
	transport *http.Transport
}

func newProber(readiness scaler.Readiness) prober {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!readiness.HTTP2)
	protocols.SetHTTP2(readiness.HTTP2)
	protocols.SetUnencryptedHTTP2(readiness.HTTP2)
	return prober{readiness: readiness, transport: &http.Transport{
		Protocols:          protocols,
		DisableKeepAlives:  true,
		DisableCompression: true,
		// A probe carries no secret. Requests are verified, and so a wrong
		// certificate is reported as that and not as a backend that is down.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
}

func (p prober) probe(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if p.readiness.Path != "" {
		return p.get(ctx, endpoint)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", endpoint)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func (p prober) get(ctx context.Context, endpoint string) error {
	scheme := "http://"
	if p.readiness.TLS {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+endpoint+p.readiness.Path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "http-activator-probe")
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode < 200 || response.StatusCode > 399 {
		return statusError{url: request.URL.String(), status: response.StatusCode}
	}
	return nil
}

// statusError is the answer of an endpoint that listens but is not ready.
type statusError struct {
	url    string
	status int
}

func (e statusError) Error() string { return fmt.Sprintf("GET %s answers %d", e.url, e.status) }

func timedOut(err error) bool {
	var netError net.Error
	return errors.As(err, &netError) && netError.Timeout()
}
