package supervisor

import (
	"fmt"
	"slices"
	"strconv"

	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/readiness"
	"gpm/supervisor/internal/revision"
)

// served is where the clients of a slot have found it.
type served struct {
	Revision  int            `json:"Revision"`
	Addresses []port.Address `json:"Addresses"`
}

// expect says where the next process of a slot must listen.
func (a *app) expect(s *slot, next *revision.Revision, policy readiness.Policy) readiness.Expected {
	expected := readiness.Expected{Policy: policy, Index: s.Index}
	if next.IsJob() || s.proxy != nil {
		return expected
	}
	// Once a revision has deployed with its port, what it served says more.
	if next.HeldToPort() && (!a.Proven || next.Spec.Port != a.current().Spec.Port) {
		expected.Port = portVariable(next, s.Index)
	}
	// What a rejected revision served is asked only of one that takes its place.
	last := a.Revisions[s.Served.Revision]
	if last != nil && (last == a.current() || s.server() != nil) {
		expected.Addresses = s.Served.Addresses
		if last != next {
			expected.Change = readiness.Compare(last.Inputs(), next.Inputs())
		}
	}
	return expected
}

func portVariable(r *revision.Revision, index int) uint16 {
	number, _ := strconv.ParseUint(r.Env.With(r.Identity(0, index))["PORT"], 10, 16) // Without one, it is 0.
	return uint16(number)
}

// commonAddresses are those that several instances all serve, and so a further one must.
func (a *app) commonAddresses() (common []port.Address) {
	serving := slices.DeleteFunc(slices.Clone(a.Slots), func(s *slot) bool { return s.server() == nil })
	if len(serving) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(serving[0].Served.Addresses), func(address port.Address) bool {
		return slices.ContainsFunc(serving, func(s *slot) bool { return !slices.Contains(s.Served.Addresses, address) })
	})
}

// judge compares where a process listens with where it should.
func (a *app) judge(p *process) readiness.Verdict {
	return p.Expected.Judge(publicAddresses(a.addresses(p), p.PrivatePort, p.revision))
}

// fixedAddresses leaves out the ports that the kernel may have chosen, as the next run gets others.
func (a *app) fixedAddresses(p *process) []port.Address {
	return slices.DeleteFunc(a.addresses(p), func(address port.Address) bool {
		switch number := address.TCP.Port(); {
		case !slices.Contains(p.Bound, address) || number == p.PrivatePort || slices.Contains(p.Expected.Addresses, address):
			return false
		case p.PrivatePort != 0 && port.IsPrivate(number): // It is made from $PORT.
			return true
		default:
			return port.IsEphemeral(number) && !p.revision.Inputs().Name(address, p.Index)
		}
	})
}

// rememberPorts notes where a process serves, for its successor.
func (a *app) rememberPorts(p *process) {
	p.slot.Listens = a.countPorts(p) > 0
	p.slot.Served = served{}
	if fixed := a.fixedAddresses(p); len(fixed) > 0 {
		p.slot.Served = served{p.Revision, publicAddresses(fixed, p.PrivatePort, p.revision)}
	}
}

// lacking says what is missing, and where the process listens instead.
func (a *app) lacking(p *process, v readiness.Verdict) string {
	has := publicAddresses(a.addresses(p), p.PrivatePort, p.revision)
	if len(has) == 0 {
		return "it listens on no port, and must on " + v.Lacks()
	}
	return fmt.Sprintf("it listens on %s, and not on %s", list(has), v.Lacks())
}

// portsRemedy is for a process that has failed for want of an address.
func (a *app) portsRemedy(p *process) string {
	const slow = "; raise listen_timeout if it is slow"
	switch v := a.judge(p); {
	case v.MissingPort != 0:
		return slow + ", or correct --port"
	case p.Expected.Policy == readiness.All && len(v.Missing) < len(p.Expected.Addresses):
		return slow + "; if its ports have changed on purpose, add --accept-ports, or use `gpm restart`"
	case p.Expected.Policy == readiness.All && a.countPorts(p) > 0:
		return slow + "; if its ports have changed on purpose, add --accept-ports, which moves it without a gap"
	case !v.Complete() || a.countPorts(p) < p.Need && p.PrivatePort == 0:
		return slow + "; if its ports have changed on purpose, use `gpm restart --accept-ports`"
	}
	return ""
}
