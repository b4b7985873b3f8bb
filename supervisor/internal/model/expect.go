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
	// What a rejected revision served is asked only of one that takes its place.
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

// owesPort is false once the app has deployed with that port key, unless it has shown that it goes by the key.
func (a *App) owesPort(s *Slot, next *revision.Revision) bool {
	current := a.Revision()
	isDeclared := func(address addr.Address) bool { return address.TCP.Port() == next.PortAt(s.Index) }
	obeyed := slices.ContainsFunc(s.Served.Addresses, isDeclared) && slices.Equal(next.Spec.Args, current.Spec.Args)
	return !a.Proven || next.Spec.Port != current.Spec.Port || obeyed && next.Sharing() != ipc.Proxy
}

// commonAddresses are those that several instances all serve, and so a further one must.
func (ss Slots) commonAddresses() []addr.Address {
	if len(ss) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ss[0].Served.Addresses), func(address addr.Address) bool {
		return ss.Any(func(s *Slot) bool { return !slices.Contains(s.Served.Addresses, address) })
	})
}

// RememberPorts notes where the process serves, for its successor.
func (p *Process) RememberPorts() {
	p.slot.Listens, p.slot.Served = p.Listens, served{}
	if len(p.Fixed) > 0 {
		p.slot.Served = served{p.Number, p.Fixed}
	}
}

// followSiblings has a process listen once a sibling does, and its successors in the slot too.
// Otherwise one that waits for its port to be free would pass for a worker.
func (a *App) followSiblings() {
	for _, p := range a.Processes {
		if !p.LikeSiblings || p.Phase != starting || p.Need > 0 || p.Root.PID == 0 || !p.Unproven {
			continue
		}
		sibling := a.Processes.First(func(other *Process) bool {
			return other.Number == p.Number && other.Live() && !other.ReadyAt.IsZero() && len(other.Fixed) > 0
		})
		if sibling != nil {
			p.Need, p.slot.Listens = 1, p.slot.Listens || !p.OnTrial
			a.do(RequirePort{p, events.Join(sibling.Fixed)})
		}
	}
}
