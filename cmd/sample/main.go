// Command sample is a small application to try the activator with. Like a real
// one, it takes a moment to start.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9001", "the address to listen on")
	startup := flag.Duration("startup", 2*time.Second, "how long to take over starting")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*listen, *startup); err != nil {
		log.Fatal(err)
	}
}

func run(address string, startup time.Duration) error {
	log.Printf("starting, which takes %s", startup)
	time.Sleep(startup)

	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("listening on %s", listener.Addr())

	server := &http.Server{Handler: newHandler(), ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-stopping.Done():
		log.Print("stopping")
		return server.Shutdown(context.Background())
	}
}

func newHandler() http.Handler {
	started := time.Now()
	var served atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		size, err := io.Copy(io.Discard, r.Body)
		if err != nil {
			http.Error(w, "the body was cut short", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = fmt.Fprintf(w, "Hello from the sample application (process %d, up for %s).\nRequest %d: %s %s, with a body of %d bytes.\n",
			os.Getpid(), time.Since(started).Round(time.Millisecond), served.Add(1), r.Method, r.URL.EscapedPath(), size)
	})
	return mux
}
