package hop

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// lingerTimeout is how long a client may go on sending a body that has been answered.
const lingerTimeout = 30 * time.Second

// Serve runs a server whose handlers make calls.
func Serve(server *http.Server, listener net.Listener) error {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, clientKey{}, conn)
	}
	return server.Serve(clients{listener})
}

type clientKey struct{}

type clients struct{ net.Listener }

func (l clients) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &client{stream: conn.(stream)}, nil
}

type client struct {
	stream
	lingers atomic.Bool
}

func linger(r *http.Request) { r.Context().Value(clientKey{}).(*client).lingers.Store(true) }

// Close first discards what is still being sent: a reset could cost the client its answer (RFC 9112, 9.6).
func (c *client) Close() error {
	if c.lingers.Swap(false) && c.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		_, _ = io.Copy(io.Discard, c.stream) // However it ends, the answer has had its chance.
	}
	return c.stream.Close()
}
