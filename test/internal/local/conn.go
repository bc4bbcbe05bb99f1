package local

import (
	"bufio"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/http-activator/activator/test/internal/testenv"
)

// Conn is a socket on which a test writes HTTP/1 by hand, as client or application.
type Conn struct {
	net.Conn
	Reader *bufio.Reader

	t testing.TB
}

// Dial connects to address until the test ends.
func Dial(t testing.TB, address string) *Conn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", address, testenv.Patience)
	require.NoError(t, err)
	return Adopt(t, conn, bufio.NewReader(conn))
}

// Adopt makes a Conn of a connection that has been read through reader.
func Adopt(t testing.TB, conn net.Conn, reader *bufio.Reader) *Conn {
	t.Cleanup(func() { _ = conn.Close() })
	c := &Conn{Conn: conn, Reader: reader, t: t}
	c.Renew()
	return c
}

// Renew starts the test's patience with the connection afresh.
func (c *Conn) Renew() { _ = c.SetDeadline(time.Now().Add(testenv.Patience)) }

// Send writes text.
func (c *Conn) Send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	require.NoError(c.t, err)
}

// Pour writes text in the background, for a peer that may not read it all.
func (c *Conn) Pour(text string) {
	go func() { _, _ = io.WriteString(c, text) }()
}

// Hangup closes the connection.
func (c *Conn) Hangup() { _ = c.Close() }

// Expect requires exactly these bytes next.
func (c *Conn) Expect(text string) {
	c.t.Helper()
	got := make([]byte, len(text))
	_, err := io.ReadFull(c.Reader, got)
	require.NoError(c.t, err)
	require.Equal(c.t, text, string(got))
}

// ExpectEnd requires that the peer closes without sending anything more.
func (c *Conn) ExpectEnd() {
	c.t.Helper()
	rest, err := io.ReadAll(c.Reader)
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
	require.Empty(c.t, string(rest))
}

// Head reads the head of a message, and leaves its body to be read.
func (c *Conn) Head() *Message {
	c.t.Helper()
	message, err := ReadHead(c.Reader)
	require.NoError(c.t, err)
	return message
}

// Message reads a whole message.
func (c *Conn) Message() *Message {
	c.t.Helper()
	message := c.Head()
	require.NoError(c.t, message.ReadBody(), message.Line)
	return message
}
