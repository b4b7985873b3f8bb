package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"syscall"

	"gpm/ipc"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/readiness"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

func (a *app) spawn(s *slot, r *revision.Revision, need int, expected readiness.Expected, trial bool) (*process, error) {
	if r.Unbuilt != "" {
		return nil, fmt.Errorf("it has not been built (%s); `gpm start` builds it", r.Unbuilt)
	}
	a.Serial++
	p := &process{
		Serial: a.Serial, ID: s.ID, Index: s.Index, Revision: r.Number, Phase: starting, Trial: trial, Need: need, ConfigSeen: a.Config.Version,
		key: a.key + processKeys + strconv.Itoa(a.Serial), slot: s, revision: r,
		Expected: expected, fallbacks: a.fallbacksFor(r),
	}
	if p.isProxy() {
		p.Fronts = r.Sockets[0].Address
	}
	if r.MayBindItself() {
		p.mark = a.listeners.current()
	}
	entry := keeper.Entry{Key: p.key}
	command := keeper.Command{Path: r.Path, Args: r.Args, Dir: r.Cwd, User: r.Credential()}
	command.Handoff, command.ReportConnects = p.Handoff, p.HidePorts
	err := a.equip(p, &entry, &command)
	if err == nil {
		err = a.keeper.Spawn(&entry, command)
	}
	fds.Close(command.Files...)
	if err != nil {
		fds.Close(entry.Files...)
		a.ports.Release(p.key, everyLease)
		a.private.Release(p.key)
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
	if p.revision.KeepsInputOpen() {
		input, err := fds.Silence()
		if err != nil {
			return err
		}
		command.HasInput, command.Files = true, []int{input}
	}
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
	if !p.NoPreload {
		if err := a.addPreload(p.revision, command, env); err != nil {
			return err
		}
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
	env := r.Env.With(r.Identity(p.ID, p.Index))
	env["GPM_CHANNEL"], env["GPM_CONFIG"] = a.dialable(a.channelPath(p)), a.configPath(r.Account)
	if err := a.writeConfigFor(r.Account, a.Config); err != nil {
		return nil, err
	}
	if r.Proxied() {
		if p.PrivatePort, err = a.private.Take(p.key); err != nil {
			return nil, err
		}
		p.Need, env["PORT"] = max(p.Need, 1), strconv.Itoa(int(p.PrivatePort))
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
