package port

import (
	"fmt"
	"slices"
)

// Hold opens a port on which clients wait for an instance that is asleep.
func (s *Set) Hold(address Address) (err error) {
	defer s.change()()
	g := s.find(address)
	if g == nil {
		if g, err = s.open(address, nil); err != nil {
			return fmt.Errorf("cannot listen on %s: %w", address, err)
		}
	}
	g.served = true
	return nil
}

// sleeps reports whether nothing is to happen on the group before a client comes.
func (g *group) sleeps() bool { return g.set.plan.Knock != nil && !g.set.knocked && len(g.open) == 0 }

// knock tells of the first client that waits.
func (g *group) knock() {
	waits := func(s *socket) bool { return s.Role != leased && readable(s) }
	if g.sleeps() && (len(g.waiting) > 0 || slices.ContainsFunc(g.sockets, waits)) {
		g.set.knocked = true
		g.set.plan.Knock()
	}
}
