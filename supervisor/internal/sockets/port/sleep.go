package port

import "slices"

// holdPorts opens the ports of an app that sleeps. If gpm cannot open a port, it wakes the app to try for itself.
// A Unix socket always wakes the app, as only the app knows who may write to the file.
func (s *Set) holdPorts() {
	for _, address := range s.plan.Held {
		g := s.find(address)
		if g == nil && address.Path == "" {
			g, _ = s.open(address, nil) // The app meets the same error, and its start reports it.
		}
		if g == nil {
			s.wakeApp("only it can open " + address.String())
			return
		}
		g.served = true
	}
}

func (s *Set) wakeApp(reason string) {
	s.wakeSent = true
	s.plan.Wake(reason)
}

// sleeps reports whether nothing is to happen on the group before a client comes.
func (g *group) sleeps() bool { return g.set.plan.Wake != nil && !g.set.wakeSent && len(g.open) == 0 }

// wakeAppForClient wakes an app that sleeps, if a client waits.
func (g *group) wakeAppForClient() {
	hasClient := func(s *socket) bool { return s.Role != leased && readable(s) }
	if g.sleeps() && (len(g.waiting) > 0 || slices.ContainsFunc(g.reachable(), hasClient)) {
		g.set.wakeApp("a client has come")
	}
}
