package port

import (
	"context"
	"log"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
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
	*splice        // nil until the relay has connected
	inHand  string // the key under which the store has the client until then
}

// lacksRelays reports whether a connection must wait for a relay to end.
func (g *group) lacksRelays() bool {
	takesNone := func(s *socket) bool { return s.taker == nil }
	return len(g.set.relays) >= min(mostRelays, fds.Limit()/16) && slices.ContainsFunc(g.open, takesNone)
}

// endIdleRelays makes room for the clients of an address.
func (s *Set) endIdleRelays(now time.Time, address addr.Address) {
	for r := range s.relays {
		if r.splice == nil {
			continue
		}
		at := r.answered.Load()
		if at == nil || now.Sub(*at) <= relayIdle || !r.answered.CompareAndSwap(at, nil) {
			continue
		}
		shutdown(r.client, unix.SHUT_RD) // The server may still finish what it is sending.
		if now.Sub(s.crowded) > time.Minute {
			s.crowded = now
			log.Printf("ports: the app on %s has all the relays that it may, so its idle ones are ended; "+
				"raise the limit on open files, or use --proxy", address)
		}
	}
}

func (g *group) relay(conn client, from netip.Addr, index int, connected func()) {
	aimed, err := g.connect(from, index)
	r := g.set.newRelay(conn.key)
	go func() {
		defer g.set.endRelay(r)
		if err == nil {
			err = g.join(r, conn.fd, aimed)
		} else {
			reset(conn.fd)
		}
		logError(err)
		connected()
		if err == nil {
			r.run()
		}
	}()
}

// join waits for the connection to the owner, and splices the client to it. It takes over the client's descriptor.
func (g *group) join(r *relay, conn int, aimed aim) error {
	ctx, cancel := context.WithTimeout(context.Background(), relayTimeout)
	defer cancel()
	server, err := g.awaitConnected(ctx, aimed)
	if err != nil {
		reset(conn)
		return err
	}
	accepted, err := fds.Conn(conn)
	if err != nil {
		server.Close()
		return err
	}
	g.set.mu.Lock()
	defer g.set.mu.Unlock()
	r.splice = newSplice(accepted, server)
	return nil
}

func (s *Set) newRelay(inHand string) *relay {
	r := &relay{inHand: inHand}
	s.relays[r] = true
	return r
}

func (s *Set) endRelay(r *relay) {
	s.mu.Lock()
	defer s.steerAndUnlock()
	delete(s.relays, r)
	if r.splice != nil {
		r.client.Close()
		r.server.Close()
	}
}
