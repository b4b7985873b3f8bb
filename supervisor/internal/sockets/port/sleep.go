package port

import "slices"

// hold opens the ports of an app that sleeps. One that gpm cannot open wakes the app, which then tries for itself.
// That goes for a Unix socket too, as only the app knows who may write to its file.
func (s *Set) hold() {
	for _, address := range s.plan.Held {
		g := s.find(address)
		if g == nil && address.Path == "" {
			g, _ = s.open(address, nil)
		}
		if g == nil {
			s.knocked = true
			s.plan.Knock("only it can open " + address.String())
			return
		}
		g.served = true
	}
}

// sleeps reports whether nothing is to happen on the group before a client comes.
func (g *group) sleeps() bool { return g.set.plan.Knock != nil && !g.set.knocked && len(g.open) == 0 }

// knock tells of the first client that waits.
func (g *group) knock() {
	waits := func(s *socket) bool { return s.Role != leased && readable(s) }
	if g.sleeps() && (len(g.waiting) > 0 || slices.ContainsFunc(g.sockets, waits)) {
		g.set.knocked = true
		g.set.plan.Knock("a client has come")
	}
}
