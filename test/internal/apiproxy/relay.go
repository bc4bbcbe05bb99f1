package apiproxy

import (
	"context"
	"net/http"
	"slices"
)

// relay carries the API server's answer to one call back to the client.
type relay struct {
	http.ResponseWriter
	proxy  *Proxy
	call   *Call
	client context.Context
}

func (r *relay) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *relay) WriteHeader(status int) {
	if run := r.answered(status); run != nil {
		run()
	}
	r.ResponseWriter.WriteHeader(status)
}

// answered records the status, and returns the hook that is due, if any.
func (r *relay) answered(status int) func() {
	p := r.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	r.call.Status = status
	at := slices.IndexFunc(p.hooks, func(h *hook) bool { return h.match(*r.call) })
	if at < 0 || status >= http.StatusMultipleChoices {
		return nil
	}
	due := p.hooks[at]
	p.hooks = slices.Delete(p.hooks, at, at+1)
	return due.run
}

func (r *relay) Write(data []byte) (int, error) {
	r.proxy.mu.Lock()
	stall := r.proxy.stall
	r.proxy.mu.Unlock()
	if stall != nil && r.call.Watch && stall.match(*r.call) {
		select {
		case <-stall.over:
		case <-r.client.Done():
			return 0, r.client.Err()
		}
	}
	return r.ResponseWriter.Write(data)
}
