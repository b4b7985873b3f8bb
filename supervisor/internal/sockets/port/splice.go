package port

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// end is any connection of package net.
type end interface {
	syscall.Conn
	io.Closer
}

// control calls use with the descriptor of a socket, unless the socket is closed.
func control(socket end, use func(fd int)) {
	raw, _ := socket.SyscallConn() // It fails only for a nil connection.
	_ = raw.Control(func(fd uintptr) { use(int(fd)) })
}

// shutdown ignores an error: the socket has then broken, which its reader finds out.
func shutdown(socket end, how int) { control(socket, func(fd int) { _ = unix.Shutdown(fd, how) }) }

// splice copies between a client and a server. A byte leaves one socket only when the other has it,
// so while moving is held, the two sockets are all that there is to hand over.
type splice struct {
	client, server end
	moving         sync.Mutex
	answered       atomic.Pointer[time.Time] // nil unless the server has spoken last
}

func newSplice(client, server net.Conn) *splice {
	s := new(splice)
	s.client, _ = client.(end)
	s.server, _ = server.(end)
	return s
}

// Splice copies both ways between two sockets, until both have ended.
func Splice(client, server net.Conn) { newSplice(client, server).run() }

func (s *splice) run() {
	var both sync.WaitGroup
	both.Go(func() { s.forward(s.server, s.client, func() { s.answered.Store(nil) }) })
	s.forward(s.client, s.server, func() { s.answered.Store(new(time.Now())) })
	both.Wait()
}

func (s *splice) forward(to, from end, heard func()) {
	out, _ := to.SyscallConn() // It fails only for a nil connection.
	in, _ := from.SyscallConn()
	for {
		switch err := awaitByte(in); {
		case errors.Is(err, io.EOF):
			shutdown(to, unix.SHUT_WR)
			return
		case errors.Is(err, unix.ECONNRESET): // A stream that was cut must not look whole.
			control(to, abortOnClose)
		case err == nil:
			heard()
			if s.move(out, in) == nil {
				continue
			}
		}
		to.Close()
		return
	}
}

// awaitByte waits until a socket has data, and reads none of it. It returns io.EOF at the end of the stream.
func awaitByte(from syscall.RawConn) (err error) {
	closed := from.Read(func(fd uintptr) bool {
		var n int
		n, _, err = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
		if n == 0 && err == nil {
			err = io.EOF
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(closed, err)
}

const largestMove = 32 << 10

var moves = sync.Pool{New: func() any { return new([largestMove]byte) }}

// move copies one buffer's worth. It goes through memory, as splice(2) would take two more descriptors for each direction.
func (s *splice) move(to, from syscall.RawConn) (err error) {
	step := func(out, in int) error {
		buffer, _ := moves.Get().(*[largestMove]byte)
		defer moves.Put(buffer)
		s.moving.Lock()
		defer s.moving.Unlock()
		n, _, err := unix.Recvfrom(in, buffer[:], unix.MSG_PEEK)
		if err == nil {
			n, err = unix.Write(out, buffer[:n])
		}
		if err == nil {
			_, err = unix.Read(in, buffer[:n])
		}
		return err
	}
	closed := to.Write(func(out uintptr) bool {
		if closed := from.Control(func(in uintptr) { err = step(int(out), int(in)) }); closed != nil {
			err = closed
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(closed, err)
}
