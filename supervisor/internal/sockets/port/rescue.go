package port

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/fds"
)

const (
	// mostPassing bounds the descriptors that a group takes out of the kernel's queues.
	mostPassing  = 64
	reattachTime = 2 * time.Second
)

var errSilent = errors.New("the owner does not answer")

// receiver returns the group whose instances can serve this group's connections, or nil.
// It is another group when a newcomer's address shadows the wildcard that its predecessor serves.
func (g *group) receiver() *group {
	if len(g.open) > 0 {
		return g
	}
	for _, other := range g.set.groups {
		if len(other.open) > 0 && other.address.Covers(g.address) {
			return other
		}
	}
	return nil
}

// rescue passes on the connections that nobody would otherwise accept soon.
func (g *group) rescue(now time.Time) {
	receiver := g.receiver()
	if receiver == nil {
		return
	}
	for _, s := range g.sockets {
		if s.queued.IsZero() || s.Role == leased && !g.relieve(s, now) {
			continue
		}
		for g.passing+len(g.waiting) < mostPassing {
			conn, err := g.take(s)
			if err != nil {
				if !readable(s) {
					s.queued = time.Time{}
				}
				break
			}
			g.waiting = append(g.waiting, conn)
		}
	}
	// A relay would end at this daemon's crash, so an owner that can take connections gets time to reconnect.
	reattaches := func(s *socket) bool { return s.Takes && s.taker == nil && now.Sub(s.adopted) < reattachTime }
	if slices.ContainsFunc(receiver.open, reattaches) {
		return
	}
	for len(g.waiting) > 0 && g.passing < mostPassing {
		if receiver.lacksRelays() {
			g.set.endIdleRelays(now, g.address)
			return
		}
		g.pass(g.waiting[0], receiver)
		g.waiting = g.waiting[1:]
	}
}

// relieve reports whether a living owner's queue should go to a sibling. Emptying
// the queue hides the stall, so the owner then counts as stalled until it answers.
func (g *group) relieve(s *socket, now time.Time) bool {
	if s.taker == nil || !g.balancing() || len(g.open) == 0 || !s.stalled && s.queuedFor(now) < stallTime {
		return false
	}
	if sibling := g.open[0]; sibling.stalled || sibling.queuedFor(now) >= stallTime {
		return false
	}
	s.stalled = true
	g.ping(s)
	return true
}

// ping returns a channel that is closed when the owner's event loop has turned.
func (g *group) ping(s *socket) <-chan struct{} {
	if s.pinged == nil {
		s.pinged = make(chan struct{})
		go func(taker Taker) {
			_ = taker.Ping() // An owner that has died is released by its supervisor.
			g.set.mu.Lock()
			defer g.set.steerAndUnlock()
			close(s.pinged)
			s.pinged = nil
			s.stalled = false
		}(s.taker)
	}
	return s.pinged
}

// pass hands the connection itself to an owner that can take it, and relays it to any other.
func (g *group) pass(conn client, receiver *group) {
	peer := endpoint(unix.Getpeername(conn.fd))
	if !peer.IsValid() { // The client has gone.
		g.set.unstore(conn.key)
		fds.Close(conn.fd)
		return
	}
	if to := g.dialled[peer]; to != nil {
		g.giveBack(conn, to)
		return
	}
	target := receiver.pick(&g.set.plan, peer.Addr())
	taker := target.taker
	g.passing++
	target.incoming++
	passed := func(err error) {
		g.set.mu.Lock()
		defer g.set.steerAndUnlock()
		g.passing--
		target.incoming--
		if errors.Is(err, errSilent) {
			target.stalled = target.pinged != nil
		} else if err != nil && target.taker == taker {
			target.taker = nil
		}
		if err != nil && len(g.sockets) > 0 {
			g.waiting = append(g.waiting, conn)
			return
		}
		g.set.unstore(conn.key)
		if err != nil {
			reset(conn.fd)
		}
	}
	if taker != nil {
		answered := receiver.ping(target)
		go func() { passed(hand(conn.fd, taker, target.inode, answered)) }()
		return
	}

	// The relay connects from the address that the client dialled, so that a stranger is not taken for a local client.
	from := endpoint(unix.Getsockname(conn.fd)).Addr()
	if receiver != g {
		from = receiver.ownAddress()
	}
	receiver.relay(conn, from, target.Index, func() { passed(nil) })
}

// hand gives a connection to an owner, once the owner has answered a ping.
// An empty queue does not show that the owner is alive, and a descriptor cannot be taken back.
func hand(conn int, taker Taker, listener uint64, answered <-chan struct{}) error {
	select {
	case <-answered:
	case <-time.After(stallTime):
		return errSilent
	}
	err := taker.Take(listener, conn)
	if err == nil {
		fds.Close(conn)
	}
	return err
}
