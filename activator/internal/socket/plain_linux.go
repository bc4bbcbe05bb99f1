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

// transfer is one call's state. It is pooled with its closure, which would
// otherwise be allocated for each call.
type transfer struct {
	trap, flags uintptr
	bytes       []byte
	done        int
	errno       syscall.Errno
	try         func(fd uintptr) (finished bool)
	tryOnce     func(fd uintptr)
}

var transfers = sync.Pool{New: func() any {
	t := new(transfer)
	t.try, t.tryOnce = t.call, func(fd uintptr) { t.call(fd) }
	return t
}}

func newTransfer(trap, flags uintptr, bytes []byte) *transfer {
	t := transfers.Get().(*transfer)
	t.trap, t.flags, t.bytes, t.done, t.errno = trap, flags, bytes, 0, 0
	return t
}

func (t *transfer) call(fd uintptr) (finished bool) {
	for {
		rest := t.bytes[t.done:]
		n, _, errno := syscall.RawSyscall6(t.trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(rest))), uintptr(len(rest)), t.flags, 0, 0)
		if t.errno = errno; errno == 0 {
			t.done += int(n)
		}
		sendsMore := errno == 0 && t.trap == syscall.SYS_SENDTO && t.done < len(t.bytes)
		if errno != syscall.EINTR && !sendsMore {
			return errno != syscall.EAGAIN
		}
	}
}

func (t *transfer) finish(name string, waitErr error) (int, error) {
	done, errno := t.done, t.errno
	t.bytes = nil
	transfers.Put(t)
	if waitErr == nil && errno != 0 {
		return done, os.NewSyscallError(name, errno)
	}
	return done, waitErr
}

func (p *plain) Read(into []byte) (int, error) {
	t := newTransfer(syscall.SYS_RECVFROM, 0, into)
	n, err := t.finish("read", p.raw.Read(t.try))
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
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
