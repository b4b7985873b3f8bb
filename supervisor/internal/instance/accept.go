package instance

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"gpm/supervisor/internal/instance/health"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// A listening socket answers for a program that has not loaded, or that never polls it. Only an accept shows more.

// listening is one socket of a process. One that the process has bound itself has no inode here.
type listening struct {
	address addr.Address
	inode   uint64
}

// acceptChecks are a process's test connections.
type acceptChecks struct {
	accepted map[listening]bool // false while one waits
	last     time.Time          // at which one began or was accepted
	mismatch string             // why the proxy cannot speak to it
	ctx      context.Context
	cancel   context.CancelFunc
}

func (k *acceptChecks) justBefore(t time.Time) bool { return t.Sub(k.last) < 250*time.Millisecond }

// toCheckAccept lists the sockets on which nothing else shows that the process accepts.
func (e endpoints) toCheckAccept() (sockets []listening) {
	r := e.launch.Revision
	checked, _ := e.checked()
	addresses := e.fixed()
	switch {
	case !r.ChecksAccept(), r.Activated() && (r.Spec.WaitReady || r.Checked()):
		return nil
	case r.Activated(): // It need not use every socket that it is given.
		addresses = []addr.Address{checked}
	}
	for _, address := range addresses {
		n := slices.IndexFunc(e.leases, func(lease port.Lease) bool {
			return lease.Listening && lease.Address == address
		})
		switch {
		case address == checked && r.Health.URL != "":
		case n < 0:
			sockets = append(sockets, listening{address: address})
		// The preload tells of a socket from the event loop that polls it.
		case !e.leases[n].Shared && !e.leases[n].Takes:
			sockets = append(sockets, listening{address, e.leases[n].Inode})
		}
	}
	return sockets
}

// unaccepting tests each new socket, and lists those that have yet to accept.
func (i *Instance) unaccepting() (addresses []addr.Address) {
	for _, socket := range i.sockets.endpoints().toCheckAccept() {
		if i.checkAccept(socket); !i.acceptChecks.accepted[socket] {
			addresses = append(addresses, socket.address)
		}
	}
	return addresses
}

// checkBound is for a program that, as HAProxy does, sees that gpm's socket listens and so never calls listen().
func (i *Instance) checkBound() {
	if !i.launch.Handoff || !i.launch.Revision.ChecksAccept() || i.serving && !i.found.Settling {
		return
	}
	for _, lease := range i.child.Leases() {
		if !lease.Listening && i.sockets.promised[lease.Inode] == nil {
			i.checkAccept(listening{lease.Address, lease.Inode})
		}
	}
}

// checkAccept begins a test connection, unless the socket has had one.
func (i *Instance) checkAccept(socket listening) {
	k, ports := &i.acceptChecks, i.sockets.ports()
	if _, begun := k.accepted[socket]; begun {
		return
	} else if k.accepted == nil {
		k.accepted = map[listening]bool{}
		k.ctx, k.cancel = context.WithDeadline(context.Background(), i.child.Started.Add(i.listenTimeout()))
	}
	k.accepted[socket], k.last = false, i.clock.Now
	dial := func(ctx context.Context) (net.Conn, error) { return ports.Dial(ctx, i.key, socket.address) }
	wanted, suspected := i.spokenTo(socket.address), i.sockets.suspected
	go func() {
		var speaks health.Protocol
		greeting, err := health.Accepts(k.ctx, dial)
		if err == nil && wanted != "" {
			speaks, err = health.Speaks(k.ctx, dial, wanted, cmp.Or(greeting, suspected))
		}
		if err == nil {
			i.actor.Post(func() {
				k.mismatch = cmp.Or(k.mismatch, mismatch(wanted, speaks))
				k.accepted[socket], k.last = true, i.clock.Now
				ports.Listening(i.key, socket.inode, nil)
			})
		} else if k.ctx.Err() == nil { // It may have closed that socket.
			time.Sleep(firstRecheck)
			i.actor.Post(func() {
				delete(k.accepted, socket)
				i.sockets.survey()
			})
		}
	}()
}
