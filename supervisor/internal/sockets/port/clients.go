package port

import "gpm/supervisor/internal/sockets/addr"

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
func (s *Set) Open(owners []string) (open int) {
	s.mu.Lock()
	own := map[addr.Address]int{}
	for g := range s.leasesOf(owners...) {
		own[g.address] = len(g.meant)
	}
	s.mu.Unlock()
	for address, dialled := range own {
		all, err := established(address)
		report(err)
		open += max(all-dialled, 0)
	}
	return open
}

// Visited reports whether a client has come to an owner since the last call. Connections from Dial do not count.
func (s *Set) Visited(owners []string) (visited bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g, held := range s.leasesOf(owners...) {
		if len(g.meant) == 0 {
			held.noteVisit()
			err = held.setWire()
		}
		visited, held.visited = visited || held.visited, false
	}
	return visited, err
}

func (s *socket) noteVisit() {
	if s.wire != nil && s.wire.Tripped() {
		s.visited, s.wire = true, nil
	}
}

func (s *socket) setWire() (err error) {
	if s.wire == nil {
		s.wire, err = setTripwire(s.fd)
	}
	return err
}

// excuse keeps a connection of gpm's own from counting as a visit, if the socket has a wire.
// What it returns must be called, with the lock, once that has been accepted.
func (s *socket) excuse() (accepted func()) {
	if s.wire == nil {
		return func() {}
	}
	s.noteVisit()
	s.wire.Remove()
	s.wire = nil
	return func() {
		if s.Role == leased {
			_ = s.setWire() // Visited tries again, and reports it.
		}
	}
}
