package hop

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// lingerTimeout is how long a client may go on sending a body that has been answered.
	lingerTimeout = 30 * time.Second
	// stallTimeout is how long a client may send nothing of a body, or take nothing of an answer.
	stallTimeout = time.Minute
)

// Client wraps an accepted TCP or Unix connection. A server whose handlers make calls serves only such,
// with or without TLS, and has [ConnContext].
func Client(conn net.Conn) net.Conn {
	accepted, _ := conn.(stream)
	return &client{stream: accepted}
}

// ConnContext is for that field of http.Server.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, clientKey{}, conn)
}

func connOf(r *http.Request) stream {
	conn, _ := r.Context().Value(clientKey{}).(stream)
	return conn
}

func clientOf(r *http.Request) *client {
	conn := net.Conn(connOf(r))
	if secure, is := conn.(*tls.Conn); is {
		conn = secure.NetConn()
	}
	c, _ := conn.(*client)
	return c
}

type clientKey struct{}

type client struct {
	stream
	lingers atomic.Bool
	framing framing
}

func linger(r *http.Request) {
	if r.ProtoMajor == 1 {
		clientOf(r).lingers.Store(true)
	}
}

func (c *client) Read(p []byte) (int, error) {
	n, err := c.stream.Read(p)
	c.framing.scan(p[:n])
	return n, err
}

func (c *client) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(stallTimeout)) // The write fails if this does.
	return c.stream.Write(p)
}

// Close first discards what is still being sent: a reset could cost the client its answer (RFC 9112, 9.6).
func (c *client) Close() error {
	if c.lingers.Swap(false) && c.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		_, _ = io.Copy(io.Discard, c.stream) // However it ends, the answer has had its chance.
	}
	return c.stream.Close()
}
