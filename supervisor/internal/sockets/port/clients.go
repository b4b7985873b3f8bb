package port

import (
	"errors"

	"gpm/supervisor/internal/sockets/addr"
)

// Waiting counts the connections that owners have yet to accept.
func (s *Set) Waiting(owners []string) (waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g, held := range s.leasesOf(owners...) {
		if !g.shared() {
			waiting += queueLength(held.fd) + held.incoming
		} else if readable(held) {
			waiting++
		}
	}
	return waiting
}

// Open counts the connections on the owners' addresses, but for those from Dial.
// An address whose connections cannot be listed counts as having one, so that a busy app is not taken for idle.
func (s *Set) Open(owners []string) (open int) {
	s.mu.Lock()
	own := map[addr.Address]int{}
	for g := range s.leasesOf(owners...) {
		own[g.address] = len(g.dialled)
	}
	s.mu.Unlock()
	for address, dialled := range own {
		inodes, err := accepted(address)
		if err != nil {
			logError(err)
			open++
			continue
		}
		open += max(len(inodes)-dialled, 0)
	}
	return open
}

// Visited reports whether a client has come to an owner since the last call. Connections from Dial do not count.
func (s *Set) Visited(owners []string) (visited bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g, held := range s.leasesOf(owners...) {
		if len(g.dialled) == 0 {
			held.noteVisit()
			err = errors.Join(err, held.setWire())
		}
		visited = visited || held.visited
		held.visited = false
	}
	return visited, err
}

func (s *socket) noteVisit() {
	if s.wire != nil && s.wire.Tripped() {
		s.visited = true
		s.wire = nil
	}
}

func (s *socket) setWire() (err error) {
	if s.wire == nil {
		s.wire, err = setTripwire(s.fd)
	}
	return err
}

// suspendTripwire keeps a connection of gpm's own from counting as a visit.
// The caller must call resume, with the lock, once that connection has been accepted.
func (s *socket) suspendTripwire() (resume func()) {
	if s.wire == nil {
		return func() {}
	}
	s.noteVisit()
	s.wire.Remove()
	s.wire = nil
	return func() {
		if s.Role == leased {
			_ = s.setWire() // Visited tries again, and reports the error.
		}
	}
}
