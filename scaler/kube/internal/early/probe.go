package early

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	probeEvery    = 20 * time.Millisecond
	mostRedirects = 10
	// mostBody is how much of an answer the kubelet reads.
	mostBody = 10 << 10
)

// prober behaves as the kubelet's does: no proxy, no reuse, no verification.
var prober = &http.Client{
	Transport: &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	},
	CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		switch {
		case next.URL.Hostname() != earlier[0].URL.Hostname():
			return http.ErrUseLastResponse
		case len(earlier) >= mostRedirects:
			return errors.New("too many redirects")
		}
		return nil
	},
}

// awaitAll returns true once the probes pass together.
func awaitAll(ctx context.Context, checks []check) bool {
	for !slices.ContainsFunc(checks, func(c check) bool { return !c.await(ctx) }) {
		// The others may have begun to fail while the last was awaited.
		if !slices.ContainsFunc(checks[:len(checks)-1], func(c check) bool { return !c.passes(ctx) }) {
			return true
		}
		sleep(ctx, probeEvery)
	}
	return false
}

// recheck returns once a probe has failed often enough in a row, or at until.
func recheck(ctx context.Context, checks []check, until time.Time) {
	failed := make([]int, len(checks))
	for sleep(ctx, recheckEvery) && time.Now().Before(until) {
		for i, c := range checks {
			if c.passes(ctx) {
				failed[i] = 0
			} else if failed[i]++; failed[i] == c.failures {
				return
			}
		}
	}
}

// await returns true once the probe has passed often enough in a row. Those
// passes are a full period apart, since a threshold asks for steadiness.
func (c check) await(ctx context.Context) bool {
	pause := time.Until(c.notBefore)
	for passed := 0; sleep(ctx, pause); {
		if !c.passes(ctx) {
			passed, pause = 0, probeEvery
			continue
		}
		if passed, pause = passed+1, c.period; passed == c.successes {
			return true
		}
	}
	return false
}

func (c check) passes(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if c.get == nil {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", c.address.String())
		return err == nil && connection.Close() == nil
	}
	request, err := c.request(ctx)
	if err != nil {
		return false
	}
	response, err := prober.Do(request)
	if err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, mostBody))
	_ = response.Body.Close()
	return err == nil && response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusBadRequest
}

func (c check) request(ctx context.Context) (*http.Request, error) {
	target, err := url.Parse(c.get.Path)
	if err != nil {
		target = &url.URL{Path: c.get.Path}
	}
	// Whatever the path holds, the call goes to the pod.
	target = &url.URL{Scheme: "http", Host: c.address.String(), Path: target.Path, RawPath: target.RawPath, RawQuery: target.RawQuery}
	if strings.EqualFold(string(c.get.Scheme), "https") {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	for _, header := range c.get.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	// Applications keep probes out of their logs and figures by this prefix.
	for name, value := range map[string]string{"User-Agent": "kube-probe/http-activator", "Accept": "*/*"} {
		if request.Header[name] == nil {
			request.Header.Set(name, value)
		}
	}
	request.Host = request.Header.Get("Host")
	return request, nil
}

// sleep reports whether ctx is still alive afterwards.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}
