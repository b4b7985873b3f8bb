package pm2

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/logs"
)

// These are among the causes for which gpm ends a process.
const replaced, stopped, scaledDown = "replaced", "stopped", "scaled down"

func (f *feed) followEvents(ctx context.Context, begun func()) {
	_ = f.apps.Events(ctx, nil, func(events []ipc.Event) error { // With no target, nothing is refused.
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.roster == nil {
			f.roster = newRoster(f.apps)
			begun()
		}
		f.roster.look(events...)
		for i := range events {
			if err := f.tell(&events[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *feed) tell(e *ipc.Event) error {
	switch {
	case e.Type == ipc.EventMissed:
		f.roster = newRoster(f.apps)
	case e.Type == ipc.EventDeleted:
		defer delete(f.roster.members, e.App)
		return f.leave(e, f.roster.members[e.App]...)
	case e.Instance == nil || *e.Instance == logs.NoInstance:
		if f.roster.members[e.App] != nil || e.Type == ipc.EventDeployed { // One that is only saved stays hidden.
			return f.leave(e, f.roster.recount(e.App)...)
		}
	case e.Type == ipc.EventMessage:
		return f.message(e)
	case e.Type == ipc.EventCrash:
		return f.exception(e)
	case e.Type == ipc.EventSpawn:
		return f.spawned(e, f.roster.of(e))
	case e.Type == ipc.EventOnline:
		return f.happened(e, f.roster.of(e), "online", false)
	case e.Type == ipc.EventDraining:
		return f.draining(e, f.roster.of(e))
	case e.Type == ipc.EventExit:
		return f.exited(e, f.roster.of(e))
	case e.Type == ipc.EventCrashLoop:
		return f.happened(e, f.roster.of(e), "restart overlimit", false)
	}
	return nil
}

// spawned tells nothing of a newcomer beside its predecessor, as that is a reload only once it takes over.
func (f *feed) spawned(e *ipc.Event, m *member) error {
	f.roster.add(m, e.PID)
	isNew := e.Revision > m.revision
	m.revision = e.Revision
	reloads := func(a ipc.Attempt) bool { return a.Revision == e.Revision && a.Cause == string(ipc.Reload) }
	switch {
	case len(m.pids) > 1:
		return nil
	case m.exit == nil:
		return f.happened(e, m, "start", true)
	case isNew && slices.ContainsFunc(m.history, reloads):
		return f.happened(e, m, "reload", true)
	}
	return f.happened(e, m, "restart", isNew || m.exit.Stopped || strings.HasPrefix(m.exit.Cause, replaced))
}

func (f *feed) draining(e *ipc.Event, m *member) error {
	switch hasSuccessor := len(m.pids) > 0 && m.pids[len(m.pids)-1] != e.PID; {
	case e.Message == scaledDown:
		return f.leave(e, m)
	case hasSuccessor && e.Message != stopped:
		return f.happened(e, m, "reload", e.Message == replaced)
	}
	return nil
}

func (f *feed) exited(e *ipc.Event, m *member) error {
	f.roster.remove(m, e.PID)
	m.exit = e.Exit
	err := f.happened(e, m, "exit", false)
	if e.Exit.Stopped {
		err = errors.Join(err, f.happened(e, m, "stop", true))
	}
	if m.left {
		err = errors.Join(err, f.leave(e, m))
	}
	return err
}

// leave tells once of the deletion of each instance, when its processes have gone.
func (f *feed) leave(e *ipc.Event, members ...*member) (err error) {
	for _, m := range members {
		if m.left = true; !m.deleted && (len(m.pids) == 0 || e.Type == ipc.EventDeleted) {
			m.deleted = true
			err = errors.Join(err, f.happened(e, m, "delete", true))
		}
	}
	return err
}

// happened gives the status that the event has left, since a successor may run by now.
func (f *feed) happened(e *ipc.Event, m *member, event string, manually bool) error {
	process := maps.Clone(m.env)
	switch event {
	case "online":
		process["status"] = ipc.Online
	case "exit", "stop":
		process["status"], process["exit_code"] = ipc.Stopped, e.Exit.Code
	case "delete":
		process["status"] = ipc.Stopped
	}
	return f.publish("process:event", e.Time, object{"event": event, "manually": manually, "process": process})
}
