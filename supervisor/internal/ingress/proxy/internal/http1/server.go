// Package http1 serves HTTP/1 connections for a proxy. All parsing is net/http's.
//
// Unlike net/http's server, it starts no goroutine for a quick request, holds no buffer for an idle connection,
// and adds nothing to an answer but its framing and a Date. A handler may write while it reads the body,
// and sends 100 Continue itself.
package http1

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// Stream is a TCP or Unix connection, with or without TLS.
type Stream interface {
	net.Conn
	CloseWrite() error
}

// Timeouts say how long a client may take.
type Timeouts struct {
	Head   time.Duration // over a request's head; the first one's time begins with the connection
	Idle   time.Duration // between two requests
	Stall  time.Duration // to take any of an answer
	Linger time.Duration // to finish sending what has been answered
}

// Server must not be copied.
type Server struct {
	Handler http.Handler
	Timeouts
	// HTTP2 takes over a connection that begins with that protocol's preface, and can read the preface again.
	HTTP2 func(net.Conn)

	largeHeads atomic.Int32
	closing    atomic.Bool
	idle       sync.Map  // of *conn
	spare      sync.Pool // of *buffers
}

// Serve answers a connection's requests. It may return before they have ended.
// The stream is a Socket, or TLS over one with its handshake complete.
func (s *Server) Serve(stream Stream) {
	c := &conn{server: s, stream: stream, peer: stream.RemoteAddr().String(), opened: time.Now()}
	under := net.Conn(stream)
	if secure, is := stream.(*tls.Conn); is {
		c.tls = new(secure.ConnectionState())
		under = secure.NetConn()
	}
	c.socket, _ = under.(*Socket)
	c.ctx, c.hungUp = context.WithCancelCause(context.Background())
	c.serve()
}

// EndKeepAlives closes the idle connections, and every other connection after its answer.
func (s *Server) EndKeepAlives() {
	s.closing.Store(true)
	for c := range s.idle.Range {
		if idle, _ := c.(*conn); s.idle.CompareAndDelete(c, nil) {
			_ = idle.stream.SetReadDeadline(time.Now()) // It may have closed.
		}
	}
}

// Recover must be deferred, so that a panic costs no more than its connection.
func Recover(conn net.Conn) {
	if cause := recover(); cause != nil {
		logPanic(conn, cause)
		conn.Close()
	}
}

func logPanic(conn net.Conn, cause any) {
	log.Printf("panic serving %s: %v\n%s", conn.RemoteAddr(), cause, debug.Stack())
}
