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
// drains parks the connection here, and an instance that serves gets it when the next request comes.

// parking counts the parked connections of all apps. They may have a quarter of the descriptors.
var parking atomic.Int64

// parkedConns are the connections that a group has parked.
type parkedConns map[*os.File]bool

// expire closes the connections whose clients have sent nothing.
func (p parkedConns) expire() {
	for file := range p {
		logError(file.SetReadDeadline(time.Now()))
	}
}

// Park takes over a TCP connection that is between two requests, and closes it if no request comes within keep.
// A connection that belongs to no port of the set, or for which there is no room, is closed at once.
func (s *Set) Park(fd int, keep time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn := client{fd, s.newKey()}
	until := time.Now().Add(keep)
	g := s.groupFor(addr.Address{TCP: endpoint(unix.Getsockname(fd))})
	room := parking.Add(1) <= int64(fds.Limit()/4)
	kept := g != nil && room && !s.plan.Stopped
	if !kept || s.storeRecord(conn.key, record{Address: g.address, Role: parked, Until: until}, fd) != nil {
		parking.Add(-1)
		fds.Close(fd)
		return
	}
	g.park(conn, until)
}

// groupFor returns a group that gets the connections to an address. It prefers a group that is served.
func (s *Set) groupFor(address addr.Address) (found *group) {
	for _, g := range s.groups {
		if !g.shared() && g.address.Covers(address) && (found == nil || len(g.open) > 0) {
			found = g
		}
	}
	return found
}

func (g *group) park(conn client, until time.Time) {
	logError(unix.SetNonblock(conn.fd, true))
	file := os.NewFile(uintptr(conn.fd), "parked")
	logError(file.SetReadDeadline(until))
	if g.parked == nil {
		g.parked = parkedConns{}
	}
	g.parked[file] = true
	go func() {
		defer parking.Add(-1)
		defer file.Close()
		raw, _ := file.SyscallConn() // It fails only for a nil file.
		spoke := awaitByte(raw) == nil
		g.set.mu.Lock()
		defer g.set.steerAndUnlock()
		delete(g.parked, file)
		if !spoke || len(g.sockets) == 0 {
			g.set.unstore(conn.key)
			return
		}
		var err error
		if conn.fd, err = fds.Dup(conn.fd); err != nil {
			logError(err)
			g.set.unstore(conn.key)
			return
		}
		// From here an instance may have the connection, so the next daemon must not pass it on too.
		logError(g.set.storeRecord(conn.key, record{Address: g.address, Role: inHand}))
		g.waiting = append(g.waiting, conn)
	}()
}
