package park

import (
	"net"
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type alarm chan struct{}

func (a alarm) Wake() { a <- struct{}{} }

func socketPair(t *testing.T) (client net.Conn, server syscall.RawConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, listener.Close()) }()
	client, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), accepted.Close() })
	server, err = accepted.(*net.TCPConn).SyscallConn()
	require.NoError(t, err)
	return client, server
}

func TestALotWakesForItsEvent(t *testing.T) {
	for name, lot := range map[string]Lot{"best": NewLot(), "portable": newPortableLot()} {
		t.Run(name, func(t *testing.T) {
			client, server := socketPair(t)
			parkUntil := func(event Event) (alarm, Spot) {
				woken := make(alarm, 1)
				spot, err := lot.Park(server, event, woken)
				require.NoError(t, err)
				return woken, spot
			}
			require.False(t, Happened(server, Readable))

			woken, spot := parkUntil(Readable)
			_, err := client.Write([]byte("never read"))
			require.NoError(t, err)
			<-woken
			lot.Cancel(spot)
			assert.True(t, Happened(server, Readable))
			assert.False(t, Happened(server, HangUp))

			woken, spot = parkUntil(HangUp)
			require.NoError(t, client.Close())
			<-woken
			lot.Cancel(spot)
			assert.True(t, Happened(server, HangUp), "seen behind unread bytes")

			require.NoError(t, lot.Close())
		})
	}
}

func TestAPortableLotNoticesAHangUpWithinASecond(t *testing.T) {
	for _, parkedFor := range []time.Duration{0, time.Minute} {
		client, server := socketPair(t)
		synctest.Test(t, func(t *testing.T) {
			lot, woken := newPortableLot(), make(alarm, 1)
			defer func() { require.NoError(t, lot.Close()) }()
			_, err := lot.Park(server, HangUp, woken)
			require.NoError(t, err)
			time.Sleep(parkedFor)
			synctest.Wait() // The worst moment to leave is just after a look.
			require.Empty(t, woken)

			require.NoError(t, client.Close())
			for !Happened(server, HangUp) {
				runtime.Gosched() // The kernel does not go by the bubble's clock.
			}
			time.Sleep(time.Second)
			synctest.Wait()
			assert.Len(t, woken, 1, "parked for %s", parkedFor)
		})
	}
}
