package soak

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/http-activator/activator/test/internal/podapp"
	"github.com/http-activator/activator/test/soak/ledger"
)

// deaths notes when pods stop serving. The API server learns that too late, and
// not at all while it is down.
type deaths struct {
	mu   sync.Mutex
	seen []ledger.Death
}

// expect keeps an idle connection to a pod, which closes when the pod does. The
// pod is about to be stopped, and serves for at least grace after that.
func (d *deaths) expect(t *testing.T, service string, pod corev1.Pod, grace time.Duration) {
	earliest := time.Now().Add(grace)
	conn, err := net.Dial("tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(podapp.Port)))
	require.NoError(t, err)
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: pod\r\n\r\n", podapp.ReadyPath)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		death := ledger.Death{Service: service, Pod: pod.Name, Earliest: earliest, Seen: time.Now()}
		_ = conn.Close()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.seen = append(d.seen, death)
	}()
}

func (d *deaths) all() []ledger.Death {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.seen)
}
