package apiproxy

import (
	"context"
	"net/http"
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
	r.proxy.mu.Lock()
	r.call.Status = status
	r.proxy.mu.Unlock()
	if status < http.StatusMultipleChoices {
		r.proxy.runDue(&r.proxy.after, r.call)
	}
	r.ResponseWriter.WriteHeader(status)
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
