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

// heir is the group whose instances can serve this one's connections. It is
// another when a newcomer's address shadows the wildcard that its predecessor serves.
func (g *group) heir() *group {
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
	heir := g.heir()
	if heir == nil {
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
	// A relay would end at this daemon's crash, so an owner gets time to attach to it.
	reattaches := func(s *socket) bool { return s.Takes && s.taker == nil && now.Sub(s.adopted) < reattachTime }
	if slices.ContainsFunc(heir.open, reattaches) {
		return
	}
	for ; len(g.waiting) > 0 && g.passing < mostPassing; g.waiting = g.waiting[1:] {
		if heir.lacksRelays() {
			g.set.endIdleRelays(now, g.address)
			return
		}
		g.pass(g.waiting[0], heir)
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
			defer g.set.change()()
			close(s.pinged)
			s.pinged, s.stalled = nil, false
		}(s.taker)
	}
	return s.pinged
}

// pass hands the connection itself to an owner that can take it, and relays it to any other.
func (g *group) pass(conn client, heir *group) {
	peer := endpoint(unix.Getpeername(conn.fd))
	if !peer.IsValid() { // The client has gone.
		g.set.letGo(conn.key)
		fds.Close(conn.fd)
		return
	}
	_ = setMuted(conn.fd, false) // It may come from a muted listener. One that has broken is found out next.
	if to := g.meant[peer]; to != nil {
		g.giveBack(conn, to)
		return
	}
	target := heir.pick(peer.Addr())
	taker := target.taker
	g.passing++
	target.incoming++
	passed := func(err error) {
		defer g.set.change()()
		g.passing--
		target.incoming--
		if errors.Is(err, errSilent) {
			target.stalled = target.pinged != nil
		} else if err != nil && target.taker == taker {
			target.taker = nil
		}
		if err != nil && len(g.sockets) > 0 {
			g.waiting = append(g.waiting, conn)
		} else if g.set.letGo(conn.key); err != nil {
			reset(conn.fd)
		}
	}
	if taker != nil {
		answered := heir.ping(target)
		go func() { passed(hand(conn.fd, taker, target.inode, answered)) }()
		return
	}

	// From the address that the client dialled, so that a stranger is not taken for a local client.
	from := endpoint(unix.Getsockname(conn.fd)).Addr()
	if heir != g {
		from = heir.ownAddress()
	}
	heir.relay(conn, from, target.Index, func() { passed(nil) })
}

// hand waits for a sign of life first: an empty queue does not show one, and a descriptor cannot be taken back.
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
