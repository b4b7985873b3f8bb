package port

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

// routing is what a group's program does.
type routing struct {
	indexes []int // a connection goes to one of these sockets
	sticky  bool  // chosen by the client's address, and not at random
	aims    []aim
	canary  []int // but so many percent go to one of these
	percent int
}

func (r routing) equals(other routing) bool {
	return r.sticky == other.sticky && slices.Equal(r.indexes, other.indexes) && slices.Equal(r.aims, other.aims) &&
		r.percent == other.percent && slices.Equal(r.canary, other.canary)
}

// steer brings the program in line with the plan and the queues.
func (g *group) steer(now time.Time) {
	plan := &g.set.plan
	listening := map[string][]*socket{}
	for s := range g.all(leased) {
		if s.Listening {
			listening[s.Owner] = append(listening[s.Owner], s)
		}
	}
	g.targets = g.targets[:0]
	choose := func(owners []string) []*socket {
		first := len(g.targets)
		for _, owner := range owners {
			if g.targets = append(g.targets, listening[owner]...); listening[owner] == nil {
				g.targets = append(g.targets, nil)
			}
		}
		chosen := g.targets[first:]
		if !plan.Sticky {
			return keepingUp(chosen, now)
		}
		// Until a further instance serves, its clients stay where they are.
		for n := len(chosen); n > 0 && n <= mostPlaces && chosen[n-1] == nil; n-- {
			chosen = chosen[:n-1]
		}
		return withStandIns(chosen)
	}
	g.open, g.canary = choose(plan.Serving), choose(plan.Canary)
	if len(g.canary) > 0 && (len(g.open) == 0 || plan.Percent == 100) {
		g.open, g.canary = g.canary, nil
	}

	switch {
	case len(g.open) > 0:
		g.served, g.unserved = true, time.Time{}
	case plan.Reloading:
		g.unserved = time.Time{}
	case g.unserved.IsZero():
		g.unserved = now
	}
	if !g.shared() {
		if len(g.open) == 0 && plan.Stopped { // Whoever reached the catch-all socket first would be reset.
			g.mute(true)
		}
		report(g.attach())
		g.noteSteered()
	}
}

// keepingUp returns the targets with the least sign of delay.
func keepingUp(targets []*socket, now time.Time) []*socket {
	var prompt, lagging, stalled []*socket
	for _, s := range targets {
		switch {
		case s == nil:
		case s.stalled || s.queuedFor(now) >= stallTime:
			stalled = append(stalled, s)
		case s.queuedFor(now) >= lagTime:
			lagging = append(lagging, s)
		default:
			prompt = append(prompt, s)
		}
	}
	if len(prompt) > 0 {
		return prompt
	}
	if len(lagging) > 0 {
		return lagging
	}
	return stalled
}

// withStandIns fills each gap with the next target, so that only the missing instance's clients move.
func withStandIns(targets []*socket) []*socket {
	first := slices.IndexFunc(targets, func(s *socket) bool { return s != nil })
	if first < 0 {
		return nil
	}
	filled, next := slices.Clone(targets), targets[first]
	for i, s := range slices.Backward(targets) {
		if s != nil {
			next = s
		}
		filled[i] = next
	}
	return filled
}

func (g *group) attach() error {
	wanted := routing{sticky: g.set.plan.Sticky, aims: slices.Clone(g.aims)}
	for _, s := range g.open {
		wanted.indexes = append(wanted.indexes, s.Index)
	}
	for _, s := range g.canary {
		wanted.canary, wanted.percent = append(wanted.canary, s.Index), g.set.plan.Percent
	}
	if len(g.open) == 0 {
		wanted.indexes = []int{g.catchAll().Index}
	}
	if !wanted.sticky {
		slices.Sort(wanted.indexes) // Runs of indexes make a short program.
	}
	if wanted.equals(g.program) {
		return nil
	}
	if err := attachProgram(g.catchAll().fd, wanted); err != nil {
		return fmt.Errorf("cannot steer %s: %w", g.address, err)
	}
	g.program = wanted
	return nil
}

// noteSteered starts the wait for the handshakes of each socket that has stopped being a target.
func (g *group) noteSteered() {
	targeted := map[*socket]bool{g.catchAll(): len(g.open) == 0}
	for _, s := range g.targets {
		targeted[s] = true
	}
	for _, s := range g.sockets {
		if s.steered && !targeted[s] {
			s.handshakes.restart()
		}
		s.steered, s.served = targeted[s], s.served || targeted[s]
	}
}

// pick chooses for a client as the program would.
func (g *group) pick(client netip.Addr) *socket {
	if !g.set.plan.Sticky {
		return g.open[rand.N(len(g.open))]
	}
	side, sum := g.open, hash(client)
	if len(g.canary) > 0 && int(scramble(sum)%100) < g.set.plan.Percent {
		side = g.canary
	}
	return side[place(sum, len(side))]
}
