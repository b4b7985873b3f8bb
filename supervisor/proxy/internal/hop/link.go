package hop

import (
	"bufio"
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	longestHead = 10 << 20
	// A client that has closed looks like one that has half-closed, so a silent server is not awaited for ever.
	halfClosedTimeout = time.Minute
)

var errHeadTooLong = errors.New("the head of the answer is over 10 MiB")

// stream is a TCP or Unix connection.
type stream interface {
	net.Conn
	CloseWrite() error
}

// link is a connection to a server.
type link struct {
	conn      stream
	socket    syscall.RawConn
	in        *bufio.Reader
	out       *bufio.Writer
	idleSince time.Time

	allowance  int64        // the bytes that may still be read
	flusher    http.Flusher // is flushed before each read of the socket, so nothing is held back
	halfClosed atomic.Bool
}

func newLink(conn net.Conn) (l *link, err error) {
	tcp, _ := conn.(*net.TCPConn)
	l = &link{conn: tcp, out: bufio.NewWriter(conn), allowance: longestHead}
	l.in = bufio.NewReader(l)
	l.socket, err = tcp.SyscallConn()
	return l, err
}

func (l *link) Read(p []byte) (int, error) {
	if l.allowance <= 0 {
		return 0, errHeadTooLong
	}
	if l.flusher != nil {
		l.flusher.Flush()
	}
	if l.halfClosed.Load() {
		_ = l.conn.SetReadDeadline(time.Now().Add(halfClosedTimeout)) // The read fails if this does.
	}
	n, err := l.conn.Read(p)
	l.allowance -= int64(n)
	return n, err
}

func (l *link) expectHead() { l.allowance, l.flusher = longestHead, nil }

func (l *link) expectBody(client http.Flusher) { l.allowance, l.flusher = math.MaxInt64, client }

// speaksWithin reports whether a read would not have to wait any longer.
func (l *link) speaksWithin(wait time.Duration) bool {
	_ = l.conn.SetReadDeadline(time.Now().Add(wait)) // The read fails if this does.
	_, err := l.in.Peek(1)
	_ = l.conn.SetReadDeadline(time.Time{})
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

// isQuiet reports whether the server has neither closed an idle link nor sent anything on it.
func (l *link) isQuiet() (quiet bool) {
	_ = l.socket.Control(func(fd uintptr) { // A closed one is not quiet.
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet
}

// wasReset tells after an EOF whether bytes came to a socket that was already closed.
func (l *link) wasReset() bool {
	_, err := l.conn.Write(nil)
	return err != nil && !l.halfClosed.Load()
}

// halfClose passes a client's EOF on. The server decides what it means, as it does without a proxy.
func (l *link) halfClose() {
	l.hurry()
	_ = l.conn.CloseWrite() // The next read tells of a link that has broken.
}

// hurry bounds each wait for the server, as the client may have gone.
func (l *link) hurry() {
	l.halfClosed.Store(true)
	_ = l.conn.SetReadDeadline(time.Now().Add(halfClosedTimeout)) // The read fails if this does.
}

func (l *link) isReused() bool { return !l.idleSince.IsZero() }

func (l *link) close() { l.conn.Close() }

// follow passes the end of a client's side on. Only in HTTP/2 is it known that the client has gone.
func (l *link) follow(r *http.Request) (stop func() bool) {
	if r.ProtoMajor > 1 {
		return context.AfterFunc(r.Context(), l.close)
	}
	return context.AfterFunc(r.Context(), l.halfClose)
}
