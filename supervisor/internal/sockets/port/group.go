package port

import (
	"errors"
	"iter"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// group is the sockets on one address.
//
// The kernel numbers them in order of listen(), and when one leaves, the last
// takes its index. An owner can make its socket leave at any moment, by
// shutdown(). So the tail always has a spare for each socket in use: only
// spares ever move, and the indexes in the program stay true.
type group struct {
	set     *Set
	address addr.Address
	user    *syscall.Credential // nil unless it is a Unix socket of another user
	sockets []*socket           // the catch-all socket first; otherwise in no order

	targets []*socket // for each instance, the socket that serves, or nil
	open    []*socket // the targets that get new connections now
	canary  []*socket // but for the part that these get
	aims    []aim
	// meant has the socket that each connection from Dial is for, by its source.
	meant   map[netip.AddrPort]*socket
	program routing // as last attached

	waiting []client // accepted connections that have no instance yet
	passing int      // connections that are being passed to one
	parked  map[*os.File]bool

	served     bool      // it has had a target
	unserved   time.Time // since when it has had none, outside a reload
	gaveUp     bool      // since the last look, a lease has ended that never served
	toldLoss   bool
	muted      bool
	mayBeMuted bool
}

func (g *group) shared() bool { return g.address.Path != "" || g.address.UDP || !canSteer }

func (g *group) catchAll() *socket { return g.sockets[0] }

func (g *group) all(roles ...role) iter.Seq[*socket] {
	return func(yield func(*socket) bool) {
		for _, s := range g.sockets {
			if slices.Contains(roles, s.Role) && !yield(s) {
				return
			}
		}
	}
}

func (g *group) count(roles ...role) (n int) {
	for range g.all(roles...) {
		n++
	}
	return n
}

func (g *group) describe(s *socket) Lease {
	return Lease{
		Address: g.address, Inode: s.inode, PID: s.PID,
		Listening: s.Listening, Takes: s.Takes, Shared: g.shared(),
	}
}

func (g *group) lease(r record) (*socket, error) {
	if g.shared() {
		g.keepPath()
		fd, err := fds.Dup(g.catchAll().fd)
		if err != nil {
			return nil, err
		}
		return g.keep(fd, r)
	}

	g.look(time.Now()) // A socket that has left must not be counted.
	taken := map[int]bool{}
	for s := range g.all(leased, orphan) {
		taken[s.Index] = true
	}
	for r.Index = 1; taken[r.Index]; r.Index++ {
	}
	for len(g.sockets) < max(g.sizeNeeded(), r.Index+1+len(taken))+1 {
		if err := g.listen(spare); err != nil {
			return nil, err
		}
	}
	s, err := g.spareAt(r.Index)
	if err != nil {
		return nil, err
	}
	s.record = r
	return s, g.save(s)
}

// sizeNeeded is the size at which every socket in use could leave, and only spares would move.
func (g *group) sizeNeeded() int {
	highest, inUse := 0, 0
	for s := range g.all(leased, orphan) {
		highest, inUse = max(highest, s.Index), inUse+1
	}
	return highest + 1 + inUse
}

// spareAt finds the spare at an index by connecting to it. Counting would not
// do: if two owners shut their sockets down at once, the order is not known.
func (g *group) spareAt(index int) (*socket, error) {
	probe, err := g.connect(g.ownAddress(), index)
	if err != nil {
		return nil, err
	}
	defer g.unaim(probe)
	defer reset(probe.fd)

	spares := slices.Collect(g.all(spare))
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); {
		for i, events := range poll(spares, 100*time.Millisecond) {
			if events&unix.POLLIN != 0 && g.acceptAll(spares[i], probe) {
				return spares[i], nil
			}
		}
	}
	return nil, errors.New("gpm's own connection to it did not arrive; allow loopback traffic to this port")
}

// acceptAll empties a queue, and reports whether the probe was in it.
func (g *group) acceptAll(s *socket, probe aim) (found bool) {
	for {
		conn, err := fds.Accept(s.fd)
		switch {
		case err != nil:
			return found
		case endpoint(unix.Getpeername(conn)) == probe.from:
			found = true
			reset(conn)
		default:
			g.waiting = append(g.waiting, client{fd: conn})
		}
	}
}

func (g *group) release(s *socket) {
	if g.shared() {
		g.remove(s)
		return
	}
	s.Role, s.Owner, s.taker = orphan, "", nil
	g.gaveUp = g.gaveUp || !s.served
	report(errors.Join(unix.SetNonblock(s.fd, true), g.save(s)))
}

// remove closes a socket, and resets whatever still waits in its queue.
func (g *group) remove(s *socket) {
	if !g.shared() {
		_ = unix.Shutdown(s.fd, unix.SHUT_RD) // It leaves the group now, whoever else holds it; or it has already.
	}
	s.wire.Remove()
	report(g.set.store.Delete(s.key))
	fds.Close(s.fd)
	s.Role = ""
	g.sockets = slices.DeleteFunc(g.sockets, func(other *socket) bool { return other == s })
}

// trim closes what is no longer needed, if nothing waits on it.
func (g *group) trim(now time.Time) {
	for _, s := range slices.Collect(g.all(orphan)) {
		if s.handshakes.over(g.address, now) && !readable(s) {
			g.remove(s)
		}
	}
	for _, s := range slices.Collect(g.all(spare)) {
		// The slack saves a reload from closing spares and making them again.
		if len(g.sockets) > 2*g.sizeNeeded() && s.handshakes.over(g.address, now) && !readable(s) {
			g.remove(s)
		}
	}
}

func (g *group) close() {
	if g.address.Path != "" {
		g.onPath(removePath)
	}
	for len(g.sockets) > 0 { // The catch-all socket goes last: a group is never without it.
		g.remove(g.sockets[len(g.sockets)-1])
	}
	g.turnAway()
	g.endParking()
	g.targets, g.open, g.canary = nil, nil, nil
	g.set.groups = slices.DeleteFunc(g.set.groups, func(other *group) bool { return other == g })
}

func (g *group) turnAway() {
	for _, conn := range g.waiting {
		g.set.letGo(conn.key)
		reset(conn.fd)
	}
	g.waiting = nil
}
