package local

import (
	"io"
	"net/http"
	"slices"
	"sync"
)

// Recorder is a handler that notes the path of each request, and echoes its body.
type Recorder struct {
	mu    sync.Mutex
	paths []string
}

// Note records a request without answering it.
func (r *Recorder) Note(request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paths = append(r.paths, request.URL.Path)
}

// Echo records a request, and answers with its body.
func (r *Recorder) Echo(w http.ResponseWriter, request *http.Request) {
	r.Note(request)
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(body)
}

// Paths returns the path of each request so far, in the order of arrival.
func (r *Recorder) Paths() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.paths)
}
