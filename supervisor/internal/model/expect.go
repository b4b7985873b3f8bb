package model

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model/readiness"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Expect says where the next process of a slot must listen.
func (a *App) Expect(s *Slot, next *revision.Revision, policy readiness.Policy) readiness.Expected {
	expected := readiness.Expected{Policy: policy, Index: s.Index}
	if next.IsJob() {
		return expected
	}
	if next.HeldToPort() && a.owesPort(s, next) {
		expected.Port = next.PortAt(s.Index)
	}
	// The addresses of a rejected revision are expected only while that revision still serves in the slot.
	last := a.Revisions[s.Served.Revision]
	if last != nil && (last == a.Revision() || last.ChangedFrom == a.Current || s.Serves()) {
		expected.Addresses = s.Served.Addresses
		if last != next {
			expected.Change = readiness.Compare(readiness.InputsOf(last), readiness.InputsOf(next))
		}
	}
	if s.Index >= a.Count && next == a.Revision() {
		expected.Addresses = a.Slots.Where((*Slot).Serves).commonAddresses()
	}
	return expected
}

// owesPort reports whether a newcomer must listen on the port that the key port declares.
// Once the app has deployed with the same key, that is required only if the app did listen on the declared port.
func (a *App) owesPort(s *Slot, next *revision.Revision) bool {
	current := a.Revision()
	isDeclared := func(address addr.Address) bool { return address.TCP.Port() == next.PortAt(s.Index) }
	obeyed := slices.ContainsFunc(s.Served.Addresses, isDeclared) && slices.Equal(next.Spec.Args, current.Spec.Args)
	return !a.Proven || next.Spec.Port != current.Spec.Port || obeyed && next.Sharing() != ipc.Proxy
}

// commonAddresses returns the addresses on which all of two or more slots serve. An added instance must serve them too.
func (ss Slots) commonAddresses() []addr.Address {
	if len(ss) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ss[0].Served.Addresses), func(address addr.Address) bool {
		return ss.Any(func(s *Slot) bool { return !slices.Contains(s.Served.Addresses, address) })
	})
}

// RememberPorts notes in the slot where the process listens, so that its successor can be held to the same addresses.
func (p *Process) RememberPorts() {
	p.slot.Listens = p.Listens
	p.slot.Served = served{}
	if len(p.Fixed) > 0 {
		p.slot.Served = served{p.Number, p.Fixed}
	}
}

// followSiblings requires a starting process to listen once a sibling listens, and its successors in the slot too.
// Otherwise a server that waits for its port to be free would be taken for a worker that has no port.
func (a *App) followSiblings() {
	for _, p := range a.Processes {
		if !p.LikeSiblings || p.Phase != starting || p.Need > 0 || p.Root.PID == 0 || !p.Unproven {
			continue
		}
		sibling := a.Processes.First(func(other *Process) bool {
			return other.Number == p.Number && other.Live() && !other.ReadyAt.IsZero() && len(other.Fixed) > 0
		})
		if sibling != nil {
			p.Need = 1
			p.slot.Listens = p.slot.Listens || !p.OnTrial
			a.do(RequirePort{p, events.Join(sibling.Fixed)})
		}
	}
}
