package admin

import (
	"errors"
	"net"
	"time"
)

// patientListener outlasts a shortage of descriptors, at which fasthttp would
// stop serving for good.
type patientListener struct{ net.Listener }

func (l patientListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
