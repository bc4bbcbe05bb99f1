//go:build amd64 || arm64

package socket

import (
	"io"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// plain reads and writes with recvfrom and sendto, as raw system calls. They
// cannot block, so the scheduler need not hear of them, and they skip the file
// layer that read and write go through.
type plain Conn

func (c *Conn) plain() io.ReadWriter { return (*plain)(c) }

// transfer is one call's state. It is pooled with its closures, which would
// otherwise be allocated for each call.
type transfer struct {
	trap, flags uintptr
	bytes       []byte
	done        int
	errno       syscall.Errno
	// question is sent before the first read, and asked is how much of it went.
	question []byte
	asked    int

	try, ask func(fd uintptr) (finished bool)
	tryOnce  func(fd uintptr)
}

var transfers = sync.Pool{New: func() any {
	t := new(transfer)
	t.try, t.ask, t.tryOnce = t.call, t.sendThenCall, func(fd uintptr) { t.call(fd) }
	return t
}}

func newTransfer(trap, flags uintptr, bytes []byte) *transfer {
	t := transfers.Get().(*transfer)
	t.trap, t.flags, t.bytes, t.done, t.errno = trap, flags, bytes, 0, 0
	return t
}

func move(trap, fd, flags uintptr, bytes []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), uintptr(len(bytes)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func (t *transfer) call(fd uintptr) (finished bool) {
	for {
		n, errno := move(t.trap, fd, t.flags, t.bytes[t.done:])
		t.done, t.errno = t.done+n, errno
		sendsMore := errno == 0 && t.trap == syscall.SYS_SENDTO && t.done < len(t.bytes)
		if errno != syscall.EINTR && !sendsMore {
			return errno != syscall.EAGAIN
		}
	}
}

// sendThenCall sends from inside the wait for a read. The runtime forgets that a
// socket was readable when such a wait begins, so an answer to an earlier send
// could be missed.
func (t *transfer) sendThenCall(fd uintptr) (finished bool) {
	if t.asked > 0 {
		return t.call(fd)
	}
	t.asked, _ = move(syscall.SYS_SENDTO, fd, syscall.MSG_NOSIGNAL, t.question)
	return t.asked < len(t.question)
}

func (t *transfer) finish(name string, waitErr error) (int, error) {
	done, errno := t.done, t.errno
	t.bytes, t.question = nil, nil
	transfers.Put(t)
	if waitErr == nil && errno != 0 {
		return done, os.NewSyscallError(name, errno)
	}
	return done, waitErr
}

func (t *transfer) finishRead(waitErr error) (int, error) {
	n, err := t.finish("read", waitErr)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (p *plain) Read(into []byte) (int, error) {
	t := newTransfer(syscall.SYS_RECVFROM, 0, into)
	return t.finishRead(p.raw.Read(t.try))
}

func (c *Conn) askPlain(question []byte) (written int, err error) {
	t := newTransfer(syscall.SYS_RECVFROM, 0, c.In.Room())
	t.question, t.asked = question, 0
	waitErr := c.raw.Read(t.ask)
	written = t.asked
	n, err := t.finishRead(waitErr)
	if c.In.Filled(n); written < len(question) {
		return written, nil // The Write that follows meets the same trouble.
	}
	return written, err
}

func (p *plain) Write(bytes []byte) (int, error) {
	t := newTransfer(syscall.SYS_SENDTO, syscall.MSG_NOSIGNAL, bytes)
	return t.finish("write", p.raw.Write(t.try))
}

// peeked is never read: only whether there is a byte matters.
var peeked [1]byte

// Silent reports whether the peer has neither closed nor sent anything unread.
func (c *Conn) Silent() bool {
	t := newTransfer(syscall.SYS_RECVFROM, syscall.MSG_PEEK, peeked[:])
	silent := c.raw.Control(t.tryOnce) == nil && t.errno == syscall.EAGAIN
	t.bytes = nil
	transfers.Put(t)
	return silent
}
