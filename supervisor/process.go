package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/hub"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

// process is one run of an instance, with all that it starts. It is listed until all of them have gone.
type process struct {
	Serial, ID, Index, Revision int
	Phase                       phase
	// Trial marks a newcomer whose fate a rollout decides, and not the restart policy.
	Trial bool `json:",omitempty"`
	// Need is how many ports it must listen on to be ready.
	Need        int       `json:",omitempty"`
	SaidReady   bool      `json:",omitempty"`
	BindsItself bool      `json:",omitempty"` // the preload has said so
	Cause       string    `json:",omitempty"` // why gpm is ending it
	Deadline    time.Time `json:",omitzero"`  // of the drain, and then of the wait before SIGKILL
	Exit        *ipc.Exit `json:",omitempty"`

	ConfigSeen int `json:",omitempty"` // the version that it started with, or was last signalled of

	Sickness  string `json:",omitempty"` // why its last health check failed
	Unhealthy bool   `json:",omitempty"`

	PrivatePort uint16       `json:",omitempty"` // its $PORT behind a proxy
	Backend     string       `json:",omitempty"` // where the proxy reaches it
	Fronts      port.Address `json:",omitzero"`  // where it listens, if it is a proxy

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

	bound      []port.Address // where it listens on sockets of its own
	told       []port.Address // the addresses that have had their event
	mark       uint64
	awaitsMark bool
	readyAt    time.Time
	failure    *ipc.Error
	checkup    checkup
	routes     routes

	pursued    phase // what a goroutine is carrying out
	hurry      context.CancelFunc
	signalled  bool
	gone       bool
	unkillable int // a pid
}

func (a *app) spawn(s *slot, r *revision.Revision, need int, trial bool) (*process, error) {
	if r.Unbuilt != "" {
		return nil, fmt.Errorf("it has not been built (%s); `gpm start` builds it", r.Unbuilt)
	}
	a.Serial++
	p := &process{
		Serial: a.Serial, ID: s.ID, Index: s.Index, Revision: r.Number, Phase: starting, Trial: trial, Need: need, ConfigSeen: a.Config.Version,
		key: a.key + processKeys + strconv.Itoa(a.Serial), slot: s, revision: r,
	}
	if p.isProxy() {
		p.Fronts = r.Sockets[0].Address
	}
	if r.MayBindItself() {
		p.mark = a.listeners.current()
	}
	entry := keeper.Entry{Key: p.key}
	command := keeper.Command{Path: r.Path, Args: r.Args, Dir: r.Cwd, Handoff: r.HandsOff(), User: r.Credential()}
	err := a.equip(p, &entry, &command)
	if err == nil {
		err = a.keeper.Spawn(&entry, command)
	}
	fds.Close(command.Files...)
	if err != nil {
		fds.Close(entry.Files...)
		a.ports.Release(p.key, everyLease)
		a.closeChannel(p)
		if _, explained := errors.AsType[*ipc.Error](err); explained {
			return nil, err
		}
		return nil, fmt.Errorf("cannot run %s: %w%s", r.Path, err, spawnRemedy(err, r))
	}
	a.attach(p, entry)
	if !trial {
		a.writePID(p)
	}
	what := fmt.Sprint("revision ", r.Number)
	if p.isProxy() {
		what = "the proxy for " + p.Fronts.String()
	}
	a.record(p, ipc.Event{Type: ipc.EventSpawn, Message: fmt.Sprintf("started %s as pid %d", what, p.root.PID)})
	a.lookAgainAt(a.now)
	return p, nil
}

// equip makes what a process needs. The entry's files are its output, its errors, its channel and perhaps its NOTIFY_SOCKET.
func (a *app) equip(p *process, entry *keeper.Entry, command *keeper.Command) error {
	for range 2 {
		ends, err := fds.Pipe()
		if err != nil {
			return err
		}
		entry.Files, command.Files = append(entry.Files, ends[0]), append(command.Files, ends[1])
	}
	listener, err := a.openChannel(p)
	if err != nil {
		return err
	}
	entry.Files = append(entry.Files, listener)
	env, err := a.environment(p)
	if err != nil {
		return err
	}
	if p.revision.Spec.WaitReady {
		notify, err := a.openNotify(p)
		if err != nil {
			return err
		}
		entry.Files, env["NOTIFY_SOCKET"] = append(entry.Files, notify), a.dialable(a.notifyPath(p))
	}
	if p.revision.Activated() {
		if err := a.activate(p, command, env); err != nil {
			return err
		}
	}
	command.Env = envList(env)
	entry.Record, err = json.Marshal(p)
	return err
}

func (a *app) environment(p *process) (_ ipc.Env, err error) {
	r := p.revision
	env := maps.Clone(r.Env)
	maps.Copy(env, r.Identity(p.ID, p.Index))
	env["GPM_CHANNEL"], env["GPM_CONFIG"] = a.dialable(a.channelPath(p)), a.configPath(r.Account)
	if err := a.provideConfig(r.Account); err != nil {
		return nil, err
	}
	if r.Proxied() {
		if p.PrivatePort, err = a.private.Take(); err != nil {
			return nil, err
		}
		p.Need, env["PORT"] = max(p.Need, 1), strconv.Itoa(int(p.PrivatePort))
	}
	if r.Preloads() {
		option, err := a.preloadOption(r.Account)
		if err != nil {
			return nil, err
		}
		env["NODE_OPTIONS"] = strings.TrimSpace(option + " " + env["NODE_OPTIONS"])
	}
	return env, nil
}

func envList(env ipc.Env) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

func spawnRemedy(err error, r *revision.Revision) string {
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return "; give it a #! line, or name an interpreter"
	case errors.Is(err, syscall.ENOENT):
		return "; it, its loader or the folder " + r.Cwd + " is gone"
	case errors.Is(err, syscall.EACCES) && r.Account != nil:
		return "; its user must be allowed to run it, and to enter " + r.Cwd
	case errors.Is(err, syscall.EMFILE):
		return "; raise the limit on open files (ulimit -Hn), then run `gpm kill` and start again"
	}
	return ""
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
	a.closeChannel(p)
	a.removePID(p)
	p.member.Leave()
	a.complain(a.keeper.Delete(p.key))
	isIt := func(other *process) bool { return other == p }
	a.Processes, p.slot.processes = slices.DeleteFunc(a.Processes, isIt), slices.DeleteFunc(p.slot.processes, isIt)
	delete(a.byKey, p.key)
}
