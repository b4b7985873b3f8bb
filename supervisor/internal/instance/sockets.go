package instance

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/instance/health"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/node/preload"
	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/handoff"
	"gpm/supervisor/internal/sockets/port"
)

const (
	// A program that only tests whether a port is free has closed it within auditDelay.
	auditDelay = 10 * time.Millisecond
	// mostLeases bounds the descriptors that one instance can make gpm hold.
	mostLeases = 256
)

// sockets gives a process those that it asks for, and finds those that it binds itself.
type sockets struct {
	launch *model.Launch
	key    string
	group  *Group
	child  *child.Child
	clock  *model.Clock
	// found takes Bound, BindsItself, Refusal and Probed.
	found *model.Findings
	// mayProbe reports whether the process may yet test a port that it is about to listen on.
	mayProbe func() bool

	promised map[uint64]*channel.Conn // leases that may still be on their way to it
	auditAt  time.Time
	unshared bool           // it has called listen() on a socket that is not gpm's
	replaced bool           // it has been given a stand-in
	scanned  []proc.Process // in this pass

	suspected health.Protocol // on its $PORT, by the preload's word
}

func (s *sockets) ports() *port.Set { return s.group.needs.Ports }

func (s *sockets) endpoints() endpoints {
	return endpoints{s.launch, s.ports().LeasesOf(s.key), s.found.Bound, s.found.PrivatePort, s.found.BindsItself}
}

func (s *sockets) tree() []proc.Process {
	if s.scanned == nil {
		var err error
		s.scanned, err = s.child.Tree()
		s.group.needs.Spawner.LogError(err)
	}
	return s.scanned
}

// lease fails where bind() would have, so that sharing a port hides no fault.
func (s *sockets) lease(pid int, address addr.Address, reuse bool) (lease port.Lease, fd int, err error) {
	r := s.launch.Revision
	if s.child != nil && holds(s.child.Leases(), address) {
		s.scanned = nil
		s.audit()
	}
	// gpm binds for the app only what its user could, and what the operator has declared.
	user := r.Credential()
	if slices.ContainsFunc(r.Sockets, func(declared revision.Socket) bool { return declared.Address == address }) {
		user = nil
	}
	s.group.leasing.Lock()
	defer s.group.leasing.Unlock()
	switch leases, sharer := s.ports().LeasesOf(s.key), s.group.needs.Balancer.Sharer(address); {
	case sharer != "":
		err = fmt.Errorf("cannot listen on %s: %w by the proxy of the app %s", address, syscall.EADDRINUSE, sharer)
	case address.Path == "" && !account.MayBind(user, address.TCP.Port()):
		const denied = "its user may not listen on %s: %w; " +
			"name the address in `listen` or `proxy`, or choose a higher port"
		err = fmt.Errorf(denied, address, syscall.EACCES)
	case len(leases) >= mostLeases:
		err = fmt.Errorf("it has %d shared sockets, which is the limit: %w", mostLeases, syscall.EMFILE)
	case reuse:
	case holds(leases, address):
		err = fmt.Errorf("it listens on %s twice: %w", address, syscall.EADDRINUSE)
	case !r.Spec.Clustered() && s.group.heldBesides(s.launch.ID, address):
		const unshared = "cannot listen on %s: %w; instances share a port only in cluster mode (-i N)"
		err = fmt.Errorf(unshared, address, syscall.EADDRINUSE)
	}
	if err == nil {
		lease, fd, err = s.group.needs.Spawner.Lease(s.key, pid, address, user)
	}
	if s.found.Refusal = ""; err != nil {
		s.found.Refusal = err.Error()
	}
	return lease, fd, err
}

func (s *sockets) auditing() bool { return !s.auditAt.IsZero() }

func (s *sockets) auditSoon() {
	if !s.auditing() {
		s.auditAt = time.Now().Add(auditDelay)
	}
}

func (s *sockets) auditWhenDue() (audited bool) {
	if audited = s.auditing() && s.clock.Reached(s.auditAt); audited {
		s.auditAt = time.Time{}
		s.audit()
	}
	return audited
}

// audit takes back the sockets that the process has closed, since close() is not reported.
func (s *sockets) audit() {
	leases := s.child.Leases()
	if len(leases) == 0 || !slices.ContainsFunc(leases, port.Unheld(s.tree())) {
		return
	}
	s.scanned = nil // A master may have forked a worker and closed its own copy since the table was read.
	unheld := port.Unheld(s.tree())
	s.ports().Release(s.key, func(lease port.Lease) bool { return s.promised[lease.Inode] == nil && unheld(lease) })
}

// needsSurvey also holds for a Node process that is slow to ask for its port, as an addon or a child may bind one.
func (s *sockets) needsSurvey() bool {
	const usualStart = 250 * time.Millisecond
	if mayBindItself(s.launch, s.found) || s.unshared && handoff.Forbidden() != nil {
		return true
	}
	e := s.endpoints()
	quiet := len(e.leases) == 0 || !e.judge().Complete()
	return quiet && !s.launch.Handoff && !s.launch.Revision.Activated() &&
		s.clock.Reached(s.child.Started.Add(usualStart))
}

// survey looks for the sockets that the process has bound itself.
func (s *sockets) survey() {
	if !s.needsSurvey() {
		return
	}
	var survey port.Survey
	listening, hidden := survey.Listening(s.tree())
	if hidden { // A process with capabilities hides its descriptors, so a listener on its $PORT is taken for its own.
		listening = survey.OnPort(cmp.Or(s.found.PrivatePort, s.launch.Revision.PortAt(s.launch.Index)))
	}
	leases := s.child.Leases()
	listening = slices.DeleteFunc(listening, func(address addr.Address) bool { return holds(leases, address) })
	s.found.Bound = endpoints{bound: preload.WithoutInspector(listening, s.launch.Index, s.tree())}.all()
}
