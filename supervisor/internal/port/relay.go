package port

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"gpm/supervisor/internal/fds"
)

const (
	relayTimeout = 30 * time.Second
	// mostRelays bounds a group's relays, of two descriptors each. Further connections wait in the kernel.
	mostRelays = 256
	// While others wait, a relay ends once its client has been answered and then silent for relayIdle.
	relayIdle = 250 * time.Millisecond
)

// relay carries a connection to an owner that cannot be handed one.
type relay struct {
	client, server net.Conn                  // nil until it has connected
	answered       atomic.Pointer[time.Time] // nil unless the server has spoken last
}

// lacksRelays reports whether a connection must wait for a relay to end, and then ends those that are idle.
func (g *group) lacksRelays(now time.Time) bool {
	takesNone := func(s *socket) bool { return s.taker == nil }
	if len(g.relays) < min(mostRelays, fds.Limit()/16) || !slices.ContainsFunc(g.open, takesNone) {
		return false
	}
	for r := range g.relays {
		if at := r.answered.Load(); at != nil && now.Sub(*at) > relayIdle && r.answered.CompareAndSwap(at, nil) {
			// The server may still finish what it is sending.
			if half, can := r.client.(interface{ CloseRead() error }); can {
				_ = half.CloseRead() // The client may have gone.
			}
		}
	}
	return true
}

func (g *group) relay(conn int, from netip.Addr, index int, connected func()) {
	aimed, err := g.connect(from, index)
	r := new(relay)
	if g.relays == nil {
		g.relays = map[*relay]bool{}
	}
	g.relays[r] = true
	go func() {
		defer func() {
			defer g.set.change()()
			delete(g.relays, r)
		}()
		if err == nil {
			ctx, cancel := context.WithTimeout(context.Background(), relayTimeout)
			r.server, err = g.established(ctx, aimed)
			cancel()
		}
		if connected(); err != nil {
			report(err)
			reset(conn)
			return
		}
		defer r.server.Close()
		r.client, err = fds.Conn(conn)
		if report(err); err == nil {
			defer r.client.Close()
			r.run()
		}
	}()
}

// Splice copies both ways until both have ended.
func Splice(client, server net.Conn) { (&relay{client: client, server: server}).run() }

func (r *relay) run() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		forward(r.server, r.client, func() { r.answered.Store(nil) })
	}()
	forward(r.client, r.server, func() { r.answered.Store(new(time.Now())) })
	<-done
}

// forward copies through memory, as splice(2) would take two more descriptors for each direction.
func forward(to, from net.Conn, heard func()) {
	_, err := io.Copy(struct{ io.Writer }{to}, noting{from, heard})
	if half, can := to.(interface{ CloseWrite() error }); err != nil || !can || half.CloseWrite() != nil {
		to.Close()
	}
}

type noting struct {
	from  io.Reader
	heard func()
}

func (n noting) Read(data []byte) (int, error) {
	defer n.heard()
	return n.from.Read(data)
}
