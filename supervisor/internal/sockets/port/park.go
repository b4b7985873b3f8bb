package port

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// Closing an idle connection races with its client's next request. So an instance that
// drains leaves it here, and an instance that serves gets it when that request comes.

// parking counts the parked connections of all apps. They may have a quarter of the descriptors.
var parking atomic.Int64

// Park takes over a TCP connection that is between two requests, and closes it if it stays so for keep.
// One that belongs to no port of the set, or for which there is no room, is closed at once.
func (s *Set) Park(fd int, keep time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn, until := client{fd, s.newKey()}, time.Now().Add(keep)
	g := s.hearing(addr.Address{TCP: endpoint(unix.Getsockname(fd))})
	room := parking.Add(1) <= int64(fds.Limit()/4)
	kept := g != nil && room && !s.plan.Stopped
	if !kept || s.note(conn.key, record{Address: g.address, Role: parked, Until: until}, fd) != nil {
		parking.Add(-1)
		fds.Close(fd)
		return
	}
	g.park(conn, until)
}

// hearing returns a group that hears connections to an address, if it can one that is served.
func (s *Set) hearing(address addr.Address) (found *group) {
	for _, g := range s.groups {
		if !g.shared() && g.address.Covers(address) && (found == nil || len(g.open) > 0) {
			found = g
		}
	}
	return found
}

func (g *group) park(conn client, until time.Time) {
	report(unix.SetNonblock(conn.fd, true))
	file := os.NewFile(uintptr(conn.fd), "parked")
	report(file.SetReadDeadline(until))
	if g.parked == nil {
		g.parked = map[*os.File]bool{}
	}
	g.parked[file] = true
	go func() {
		defer parking.Add(-1)
		defer file.Close()
		raw, _ := file.SyscallConn() // It fails only for a nil file.
		spoke := awaitByte(raw) == nil
		defer g.set.change()()
		delete(g.parked, file)
		if !spoke || len(g.sockets) == 0 {
			g.set.letGo(conn.key)
			return
		}
		var err error
		if conn.fd, err = fds.Dup(conn.fd); err != nil {
			report(err)
			g.set.letGo(conn.key)
			return
		}
		// From here an instance may have it, so the next daemon must not pass it on too.
		report(g.set.note(conn.key, record{Address: g.address, Role: inHand}))
		g.waiting = append(g.waiting, conn)
	}()
}

func (g *group) endParking() {
	for file := range g.parked {
		report(file.SetReadDeadline(time.Now()))
	}
}
