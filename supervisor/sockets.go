package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"gpm/supervisor/internal/account"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/handoff"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/revision"
)

// A program that only tests whether a port is free has closed it within auditDelay.
const auditDelay = 10 * time.Millisecond

// mostLeases bounds the descriptors that one instance can make gpm hold.
const mostLeases = 256

func everyLease(port.Lease) bool { return true }

func errnoOf(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	return cmp.Or(errno, syscall.EADDRNOTAVAIL)
}

// called answers a bind() or listen() that the filter has stopped.
func (a *app) called(p *process, call handoff.Call) {
	var answer handoff.Answer
	var files []int
	ours := slices.ContainsFunc(a.ports.LeasesOf(p.key), func(lease port.Lease) bool { return lease.Inode == call.Inode })
	switch binding := call.Address.IsValid(); {
	case call.Connects:
		if answer.Last = !p.mayProbe(); a.hidesPort(p, port.Address{TCP: call.Address}) {
			answer.Errno = syscall.ECONNREFUSED
		}
	case ours: // It is bound and listens already, and with a longer queue than most programs ask for.
		answer.Done = true
		if !binding && p.promised[call.Inode] == nil {
			a.ports.Listening(p.key, call.Inode, nil)
			a.auditSoon(p)
		}
	case !binding:
		p.listensUnshared = true
	case !isInspector(port.Address{TCP: call.Address}, p.Index, call.PID):
		if _, fd, err := a.lease(p, call.PID, port.TCPAddress(call.Address, call.V6Only), call.Reuse); err == nil {
			files = []int{fd}
			a.auditSoon(p)
		} else {
			answer.Errno = errnoOf(err)
		}
	}
	a.complain(a.keeper.Answer(p.key, call.ID, answer, files...))
	fds.Close(files...)
}

// lease fails where bind() would have, so that sharing a port hides no fault.
func (a *app) lease(p *process, pid int, address port.Address, reuse bool) (lease port.Lease, fd int, err error) {
	holds := func(holder *process) bool {
		return slices.ContainsFunc(a.ports.LeasesOf(holder.key), func(lease port.Lease) bool { return lease.Address == address })
	}
	if holds(p) {
		a.table = nil
		a.audit(p)
	}
	// gpm binds for the app only what its user could, and what the operator has declared.
	user := p.revision.Credential()
	if slices.ContainsFunc(p.revision.Sockets, func(declared revision.Socket) bool { return declared.Address == address }) {
		user = nil
	}
	switch {
	case address.Path == "" && !account.MayBind(user, address.TCP.Port()):
		err = fmt.Errorf("its user may not listen on %s: %w; name the address in `listen` or `proxy`, or choose a higher port", address, syscall.EACCES)
	case len(a.ports.LeasesOf(p.key)) >= mostLeases:
		err = fmt.Errorf("it has %d shared sockets, which is the limit: %w", mostLeases, syscall.EMFILE)
	case reuse:
	case holds(p):
		err = fmt.Errorf("it listens on %s twice: %w", address, syscall.EADDRINUSE)
	case !p.revision.Spec.Clustered() && slices.ContainsFunc(a.Processes, func(other *process) bool { return other.slot != p.slot && holds(other) }):
		err = fmt.Errorf("cannot listen on %s: %w; instances share a port only in cluster mode (-i N)", address, syscall.EADDRINUSE)
	}
	if err == nil {
		if lease, fd, err = a.ports.Lease(p.key, pid, address, user); errors.Is(err, syscall.EADDRINUSE) {
			err = a.namingHolder(err, address)
		}
	}
	if p.refusal = ""; err != nil {
		p.refusal = err.Error()
	}
	return lease, fd, err
}

// namingHolder adds which other app has the port, if one does.
func (a *app) namingHolder(err error, address port.Address) error {
	samePort := func(lease port.Lease) bool {
		return lease.Address.Path == address.Path && lease.Address.TCP.Port() == address.TCP.Port()
	}
	for _, other := range a.all() {
		for _, leases := range other.ports.Leases() {
			if other != a && slices.ContainsFunc(leases, samePort) {
				return fmt.Errorf("%w by the app %s", err, other.name)
			}
		}
	}
	return err
}

func (a *app) auditSoon(p *process) {
	if p.auditAt.IsZero() {
		p.auditAt = time.Now().Add(auditDelay)
	}
}

// audit takes back the sockets that the process has closed, since close() is not reported.
func (a *app) audit(p *process) {
	leases := a.ports.LeasesOf(p.key)
	if len(leases) == 0 || !slices.ContainsFunc(leases, port.Unheld(a.tree(p))) {
		return
	}
	a.table = nil // A master may have forked a worker and closed its own copy since the table was read.
	unheld := port.Unheld(a.tree(p))
	a.ports.Release(p.key, func(lease port.Lease) bool { return p.promised[lease.Inode] == nil && unheld(lease) })
}

func (p *process) mayBindItself() bool {
	return p.BindsItself || len(p.Bound) > 0 || p.revision.MayBindItself()
}

// needsSurvey also holds for a Node process that is slow to ask for its port, as an addon or a child may bind one.
func (a *app) needsSurvey(p *process) bool {
	const usualStart = 250 * time.Millisecond
	if p.mayBindItself() {
		return true
	}
	quiet := len(a.ports.LeasesOf(p.key)) == 0 || !a.judge(p).Complete()
	return quiet && !p.Handoff && !p.revision.Activated() && a.reached(p.started.Add(usualStart))
}

// addresses lists where the process listens, as last seen.
func (a *app) addresses(p *process) []port.Address {
	return withLeases(p.Bound, a.ports.LeasesOf(p.key))
}

func withLeases(bound []port.Address, leases []port.Lease) []port.Address {
	addresses := slices.Clone(bound)
	for _, lease := range leases {
		if lease.Listening && !slices.Contains(addresses, lease.Address) {
			addresses = append(addresses, lease.Address)
		}
	}
	slices.SortFunc(addresses, func(a, b port.Address) int {
		return cmp.Or(cmp.Compare(a.TCP.Port(), b.TCP.Port()), cmp.Compare(a.String(), b.String()))
	})
	return addresses
}

// survey looks for the sockets that the process has bound itself.
func (a *app) survey(p *process, survey *port.Survey) {
	if !a.needsSurvey(p) {
		return
	}
	tree, leases := a.tree(p), a.ports.LeasesOf(p.key)
	listening, hidden := survey.Listening(tree)
	if hidden { // A process with capabilities hides its descriptors, so a listener on its $PORT is taken for its own.
		listening = survey.OnPort(cmp.Or(p.PrivatePort, portVariable(p.revision, p.Index)))
	}
	listening = slices.DeleteFunc(listening, func(address port.Address) bool {
		return slices.ContainsFunc(leases, func(lease port.Lease) bool { return lease.Address == address })
	})
	p.Bound = withLeases(withoutInspector(listening, p.Index, tree), nil)
}

func (a *app) countPorts(p *process) int {
	if p.BindsItself { // A process with capabilities hides its descriptors.
		return max(port.CountPorts(a.addresses(p)), 1)
	}
	return port.CountPorts(a.addresses(p))
}
