package port

import (
	"encoding/binary"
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
}

func (r routing) equals(other routing) bool {
	return r.sticky == other.sticky && slices.Equal(r.indexes, other.indexes) && slices.Equal(r.aims, other.aims)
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
	for _, owner := range plan.Serving {
		if g.targets = append(g.targets, listening[owner]...); listening[owner] == nil {
			g.targets = append(g.targets, nil)
		}
	}
	if g.open = g.keepingUp(now); plan.Sticky {
		g.open = withStandIns(g.targets)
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
		report(g.attach())
		g.noteSteered()
	}
}

// keepingUp returns the targets with the least sign of delay.
func (g *group) keepingUp(now time.Time) []*socket {
	var prompt, lagging, stalled []*socket
	for _, s := range g.targets {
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
		s.steered = targeted[s]
	}
}

// pick chooses for a client as the program would.
func (g *group) pick(client netip.Addr) *socket {
	if g.set.plan.Sticky {
		return g.open[hash(client)%uint32(len(g.open))]
	}
	return g.open[rand.N(len(g.open))]
}

// hashFactor is 2^32 over the golden ratio, which spreads neighbouring addresses.
const hashFactor = 2654435761

func hash(client netip.Addr) (sum uint32) {
	for word := range slices.Chunk(client.AsSlice(), 4) {
		sum ^= binary.BigEndian.Uint32(word)
	}
	return sum * hashFactor >> 16
}
