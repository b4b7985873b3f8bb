package port

import (
	"context"
	"log"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/fds"
)

const (
	relayTimeout = 30 * time.Second
	// mostRelays bounds a set's relays, of two descriptors each, to what one queue usually holds.
	// Further connections wait in the kernel.
	mostRelays = 4096
	// While others wait, a relay ends once its client has been answered and then silent for relayIdle.
	relayIdle = 250 * time.Millisecond
)

// relay carries a connection to an owner that cannot be handed one.
type relay struct {
	*splice // nil until it has connected
	conn    client
}

// lacksRelays reports whether a connection must wait for a relay to end, and then ends those that are idle.
func (g *group) lacksRelays(now time.Time) bool {
	takesNone := func(s *socket) bool { return s.taker == nil }
	if len(g.set.relays) < min(mostRelays, fds.Limit()/16) || !slices.ContainsFunc(g.open, takesNone) {
		return false
	}
	ended := 0
	for r := range g.set.relays {
		if r.splice == nil {
			continue
		}
		if at := r.answered.Load(); at != nil && now.Sub(*at) > relayIdle && r.answered.CompareAndSwap(at, nil) {
			shutdown(r.client, unix.SHUT_RD) // The server may still finish what it is sending.
			ended++
		}
	}
	if ended > 0 {
		const crowded = "ports: %s has all the relays that it may, so %d idle connections are ended; " +
			"raise the limit on open files, or use --proxy"
		log.Printf(crowded, g.address, ended)
	}
	return true
}

func (g *group) relay(conn client, from netip.Addr, index int, connected func()) {
	aimed, err := g.connect(from, index)
	r := g.set.newRelay(conn)
	go func() {
		defer g.set.endRelay(r)
		if err == nil {
			err = g.join(r, aimed)
		} else {
			reset(conn.fd)
		}
		report(err)
		if connected(); err == nil {
			r.run()
		}
	}()
}

// join takes over the client's descriptor.
func (g *group) join(r *relay, aimed aim) error {
	ctx, cancel := context.WithTimeout(context.Background(), relayTimeout)
	defer cancel()
	server, err := g.established(ctx, aimed)
	if err != nil {
		reset(r.conn.fd)
		return err
	}
	accepted, err := fds.Conn(r.conn.fd)
	if err != nil {
		server.Close()
		return err
	}
	g.set.mu.Lock()
	defer g.set.mu.Unlock()
	r.splice = newSplice(accepted, server)
	return nil
}

func (s *Set) newRelay(conn client) *relay {
	r := &relay{conn: conn}
	s.relays[r] = true
	return r
}

func (s *Set) endRelay(r *relay) {
	defer s.change()()
	if delete(s.relays, r); r.splice != nil {
		r.client.Close()
		r.server.Close()
	}
}
