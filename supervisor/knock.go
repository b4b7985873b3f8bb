package supervisor

import (
	"context"
	"net"
	"slices"
	"time"

	"gpm/supervisor/internal/health"
	"gpm/supervisor/internal/port"
)

// A listening socket answers for a program that has not loaded, or that never polls it. Only an accept shows more.

// listening is one socket of a process. One that the process has bound itself has no inode here.
type listening struct {
	address port.Address
	inode   uint64
}

// knocks are a process's test connections.
type knocks struct {
	accepted map[listening]bool // false while one waits
	ctx      context.Context
	cancel   context.CancelFunc
}

// toKnockOn lists the sockets on which nothing else shows that the process accepts.
func (a *app) toKnockOn(p *process) (sockets []listening) {
	r := p.revision
	checked, _ := a.probedAddress(p)
	addresses := a.fixedAddresses(p)
	switch {
	case r.Activated() && (r.Spec.WaitReady || r.Checked() || r.Spec.AcceptCheck != nil && !r.Knocks):
		return nil
	case r.Activated(): // It need not use every socket that it is given.
		addresses = []port.Address{checked}
	case !r.Knocks:
		return nil
	}
	leases := a.ports.LeasesOf(p.key)
	for _, address := range addresses {
		i := slices.IndexFunc(leases, func(lease port.Lease) bool { return lease.Listening && lease.Address == address })
		switch {
		case address == checked && r.Health.URL != "":
		case i < 0:
			sockets = append(sockets, listening{address: address})
		case !leases[i].Shared && !leases[i].Takes: // The preload tells of a socket from the event loop that polls it.
			sockets = append(sockets, listening{address, leases[i].Inode})
		}
	}
	return sockets
}

// unaccepting knocks on each new socket, and lists those that have yet to accept.
func (a *app) unaccepting(p *process) (addresses []port.Address) {
	for _, socket := range a.toKnockOn(p) {
		accepted, begun := p.knocks.accepted[socket]
		if !begun {
			a.knock(p, socket)
		}
		if !accepted {
			addresses = append(addresses, socket.address)
		}
	}
	return addresses
}

// knockOnBound is for a program that, as HAProxy does, sees that gpm's socket listens and so never calls listen().
func (a *app) knockOnBound(p *process) {
	if !p.Handoff || !p.revision.Knocks || p.Phase != starting && !p.Settling {
		return
	}
	for _, lease := range a.ports.LeasesOf(p.key) {
		socket := listening{lease.Address, lease.Inode}
		if _, begun := p.knocks.accepted[socket]; !begun && !lease.Listening && p.promised[lease.Inode] == nil {
			a.knock(p, socket)
		}
	}
}

func (a *app) knock(p *process, socket listening) {
	k := &p.knocks
	if k.accepted == nil {
		k.accepted = map[listening]bool{}
		k.ctx, k.cancel = context.WithDeadline(context.Background(), p.listenDeadline())
	}
	k.accepted[socket] = false
	dial := func(ctx context.Context) (net.Conn, error) { return a.ports.Dial(ctx, p.key, socket.address) }
	go func() {
		if health.Knock(k.ctx, dial) == nil {
			a.postAbout(p.key, func(*process) {
				k.accepted[socket] = true
				a.ports.Listening(p.key, socket.inode, nil)
			})
		} else if k.ctx.Err() == nil { // It may have closed that socket.
			time.Sleep(firstRecheck)
			a.postAbout(p.key, func(p *process) {
				delete(k.accepted, socket)
				a.survey(p, new(port.Survey))
			})
		}
	}()
}
