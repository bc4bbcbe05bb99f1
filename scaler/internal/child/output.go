package child

import (
	"bufio"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	// longestLine is where a line is broken into several log entries.
	longestLine = 16 << 10
	keptLines   = 3
	keptLength  = 200
	// drainWait bounds the wait for the end of the output, which a grandchild
	// may be keeping open.
	drainWait = 100 * time.Millisecond
)

// output logs what a group prints, and remembers the last of it.
type output struct {
	ended chan struct{}

	mu   sync.Mutex
	tail []string
}

func logOutput(pipe io.ReadCloser, log zerolog.Logger) *output {
	o := &output{ended: make(chan struct{})}
	go func() {
		defer close(o.ended)
		defer func() { _ = pipe.Close() }()
		lines := bufio.NewReaderSize(pipe, longestLine)
		for {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			if len(line) > 0 {
				log.Info().Bytes("line", line).Msg("output")
				o.keep(string(line[:min(len(line), keptLength)]))
			}
		}
	}()
	return o
}

func (o *output) keep(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail[max(0, len(o.tail)+1-keptLines):], line)
}

func (o *output) lastWords() string {
	select {
	case <-o.ended:
	case <-time.After(drainWait):
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.tail, " | ")
}
