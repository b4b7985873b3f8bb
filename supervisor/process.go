package supervisor

import (
	"context"
	"net"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/hub"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/readiness"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

// process is one run of an instance, with all that it starts. It is listed until all of them have gone.
type process struct {
	Serial   int   `json:"Serial"`
	ID       int   `json:"ID"`
	Index    int   `json:"Index"`
	Revision int   `json:"Revision"`
	Phase    phase `json:"Phase"`
	// Trial marks a newcomer whose fate a rollout decides, and not the restart policy.
	Trial bool `json:"Trial,omitempty"`
	// Need is 1 if it must listen on some port to be ready, and Expected says on which.
	Expected    readiness.Expected `json:"Expected,omitzero"`
	Need        int                `json:"Need,omitempty"`
	SaidReady   bool               `json:"SaidReady,omitempty"`
	BindsItself bool               `json:"BindsItself,omitempty"` // the preload has said so
	Cause       string             `json:"Cause,omitempty"`       // why gpm is ending it
	Deadline    time.Time          `json:"Deadline,omitzero"`     // of the drain, and then of the wait before SIGKILL
	Exit        *ipc.Exit          `json:"Exit,omitempty"`

	Bound      []port.Address `json:"Bound,omitempty"`      // where it listens on sockets of its own
	Settling   bool           `json:"Settling,omitempty"`   // it serves, and may yet open more ports
	Incomplete bool           `json:"Incomplete,omitempty"` // and gpm still waits for one of them
	Caveats    []string       `json:"Caveats,omitempty"`
	fallbacks

	ConfigSeen int `json:"ConfigSeen,omitempty"` // the version that it started with, or was last signalled of

	Sickness  string `json:"Sickness,omitempty"` // why its last health check failed
	Unhealthy bool   `json:"Unhealthy,omitempty"`

	PrivatePort uint16       `json:"PrivatePort,omitempty"` // its $PORT behind a proxy
	Backend     string       `json:"Backend,omitempty"`     // where the proxy reaches it
	Fronts      port.Address `json:"Fronts,omitzero"`       // where it listens, if it is a proxy

	key      string
	slot     *slot
	revision *revision.Revision
	root     proc.Root
	started  time.Time
	output   *logs.Capture
	reaped   chan struct{}

	member   *hub.Member
	listener net.Listener
	notify   net.Conn
	conns    []*channel.Conn
	promised map[uint64]*channel.Conn // leases that may still be on their way to it
	node     string                   // the version that its preload has named
	auditAt  time.Time
	refusal  string // why it was last denied a socket

	told       []port.Address // the addresses that have had their event
	mark       uint64
	awaitsMark bool
	readyAt    time.Time
	counted    []port.Address // where it listened when its slot last took note
	mentioned  bool           // the operator has been told what it lacks
	knocks     knocks
	clues
	failure *ipc.Error
	checkup checkup
	routes  routes

	pursued    phase // what a goroutine is carrying out
	hurry      context.CancelFunc
	signalled  bool
	gone       bool
	unkillable int // a pid
}

// attach takes over the descriptors of a process that the keeper holds.
func (a *app) attach(p *process, entry keeper.Entry) {
	p.key, p.root, p.started = entry.Key, entry.Root, entry.Started
	p.reaped, p.promised = make(chan struct{}), map[uint64]*channel.Conn{}
	p.output = a.log.Capture(a.outputOf(p.revision, p.ID, p.Index), entry.Files[0], entry.Files[1])
	p.member = a.hub.Join(p.Index, p.started)
	a.serveChannel(p, entry.Files[2])
	if len(entry.Files) > 3 {
		a.serveNotify(p, entry.Files[3])
	}
	a.Processes, p.slot.processes, a.byKey[p.key] = append(a.Processes, p), append(p.slot.processes, p), p
}

// forget drops a process whose whole tree has gone.
func (a *app) forget(p *process) {
	p.gone = true
	p.output.Flush()
	a.ports.Release(p.key, everyLease)
	a.private.Release(p.key)
	a.closeChannel(p)
	a.removePID(p)
	p.member.Leave()
	a.complain(a.keeper.Delete(p.key))
	isIt := func(other *process) bool { return other == p }
	a.Processes, p.slot.processes = slices.DeleteFunc(a.Processes, isIt), slices.DeleteFunc(p.slot.processes, isIt)
	delete(a.byKey, p.key)
}
