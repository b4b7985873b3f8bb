// Package fds makes and passes raw descriptors. They stay plain numbers because
// os.File changes O_NONBLOCK, which a socket shares with every process that holds it.
package fds

import (
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Close closes each descriptor.
func Close(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // The descriptor is released even if this fails.
	}
}

// Dup returns a second descriptor for the same file.
func Dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// Socket returns a stream socket that does not block.
func Socket(family int) (int, error) {
	return private(func() (int, error) { return unix.Socket(family, unix.SOCK_STREAM, 0) })
}

// DatagramSocket returns a datagram socket that does not block.
func DatagramSocket(family int) (int, error) {
	return private(func() (int, error) { return unix.Socket(family, unix.SOCK_DGRAM, 0) })
}

// Accept takes a connection from a listener. The connection does not block.
func Accept(listener int) (int, error) {
	return private(func() (int, error) {
		fd, _, err := unix.Accept(listener)
		return fd, err
	})
}

// private opens a descriptor that does not block, and that no child inherits.
func private(open func() (int, error)) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := open()
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		Close(fd)
		return -1, err
	}
	return fd, nil
}

// Pair returns two connected Unix sockets.
func Pair() ([2]int, error) {
	return two(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
}

// Pipe returns the reading and the writing end of a pipe. Only the writing end blocks.
func Pipe() ([2]int, error) {
	return two(func() (ends [2]int, err error) {
		if err = unix.Pipe(ends[:]); err == nil {
			err = unix.SetNonblock(ends[0], true)
		}
		return ends, err
	})
}

// Feed returns the reading end of a blocking pipe. The pipe yields data, and then the end of the file.
func Feed(data []byte) (int, error) {
	ends, err := two(func() (ends [2]int, err error) {
		err = unix.Pipe(ends[:])
		return ends, err
	})
	if err != nil {
		return -1, err
	}
	go func() {
		writer := os.NewFile(uintptr(ends[1]), "input")
		defer writer.Close()
		_, _ = writer.Write(data) // The reader may close its end without reading.
	}()
	return ends[0], nil
}

// two opens a pair of descriptors that no child inherits.
func two(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := open()
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return ends, err
}

// Conn takes over a connected socket.
func Conn(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// Listener takes over a listening socket.
func Listener(fd int) (net.Listener, error) {
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// Send writes all of data, with copies of the descriptors attached to its first byte.
func Send(conn *net.UnixConn, data []byte, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	n, _, err := conn.WriteMsgUnix(data, rights, nil)
	if err == nil && n < len(data) {
		_, err = conn.Write(data[n:])
	}
	return err
}

// controlMessage has room for SCM_MAX_FD descriptors.
type controlMessage [unix.SizeofCmsghdr + 4*256]byte

var controlMessages = sync.Pool{New: func() any { return new(controlMessage) }}

// Receive reads into data, and returns the descriptors that came with it.
func Receive(conn *net.UnixConn, data []byte) (n int, fds []int, err error) {
	rights, _ := controlMessages.Get().(*controlMessage)
	defer controlMessages.Put(rights)
	n, size, _, _, err := conn.ReadMsgUnix(data, rights[:])
	if err != nil || size == 0 {
		return n, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if err == nil && len(messages) > 0 {
		fds, err = unix.ParseUnixRights(&messages[0])
	}
	return n, fds, err
}

// Limit is how many descriptors this process may have.
var Limit = sync.OnceValue(func() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // If this fails, the usual limit stands.
	return int(min(limit.Cur, 1<<20))
})

// MakeRoom grows the table of descriptors, in the background, to what a thousand apps need.
// Linux doubles the table on demand, and each time holds up every thread that opens a file for some 15 ms.
// That cost 50 ms in a start of 100 instances.
func MakeRoom() {
	go func() {
		if fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, min(Limit(), 8192)-1); err == nil {
			Close(fd)
		}
	}()
}
