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

// Some of the causes for which gpm ends a process, as events spell them.
const replaced, stopped, scaledDown = "replaced", "stopped", "scaled down"

func (f *feed) followEvents(ctx context.Context, begun func()) {
	_ = f.apps.Events(ctx, nil, func(events []ipc.Event) error { // Events fails only when the client has gone.
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.roster == nil {
			f.roster = newRoster(f.apps)
			begun()
		}
		f.roster.refresh(events...)
		for i := range events {
			if err := f.publishEvent(&events[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *feed) publishEvent(e *ipc.Event) error {
	switch {
	case e.Type == ipc.EventMissed:
		f.roster = newRoster(f.apps)
	case e.Type == ipc.EventDeleted:
		defer delete(f.roster.members, e.App)
		return f.publishDeleted(e, f.roster.members[e.App]...)
	case e.Instance == nil || *e.Instance == logs.NoInstance:
		// An app that is only saved stays hidden.
		if f.roster.members[e.App] != nil || e.Type == ipc.EventDeployed {
			return f.publishDeleted(e, f.roster.recount(e.App)...)
		}
	case e.Type == ipc.EventMessage:
		return f.message(e)
	case e.Type == ipc.EventCrash:
		return f.exception(e)
	case e.Type == ipc.EventSpawn:
		return f.spawned(e, f.roster.of(e))
	case e.Type == ipc.EventOnline:
		return f.publishProcessEvent(e, f.roster.of(e), "online", false)
	case e.Type == ipc.EventDraining:
		return f.draining(e, f.roster.of(e))
	case e.Type == ipc.EventExit:
		return f.exited(e, f.roster.of(e))
	case e.Type == ipc.EventCrashLoop:
		return f.publishProcessEvent(e, f.roster.of(e), "restart overlimit", false)
	}
	return nil
}

// spawned publishes a start, restart or reload.
// It publishes nothing for a new process that runs beside its predecessor.
// That reload is published when the predecessor drains.
func (f *feed) spawned(e *ipc.Event, m *member) error {
	f.roster.add(m, e.PID)
	isNew := e.Revision > m.revision
	m.revision = e.Revision
	reloads := func(a ipc.Attempt) bool { return a.Revision == e.Revision && a.Cause == string(ipc.Reload) }
	switch {
	case len(m.pids) > 1:
		return nil
	case m.exit == nil:
		return f.publishProcessEvent(e, m, "start", true)
	case isNew && slices.ContainsFunc(m.history, reloads):
		return f.publishProcessEvent(e, m, "reload", true)
	}
	return f.publishProcessEvent(e, m, "restart", isNew || m.exit.Stopped || strings.HasPrefix(m.exit.Cause, replaced))
}

func (f *feed) draining(e *ipc.Event, m *member) error {
	hasSuccessor := len(m.pids) > 0 && m.pids[len(m.pids)-1] != e.PID
	switch {
	case e.Message == scaledDown:
		return f.publishDeleted(e, m)
	case hasSuccessor && e.Message != stopped:
		return f.publishProcessEvent(e, m, "reload", e.Message == replaced)
	}
	return nil
}

func (f *feed) exited(e *ipc.Event, m *member) error {
	f.roster.remove(m, e.PID)
	m.exit = e.Exit
	err := f.publishProcessEvent(e, m, "exit", false)
	if e.Exit.Stopped {
		err = errors.Join(err, f.publishProcessEvent(e, m, "stop", true))
	}
	if m.left {
		err = errors.Join(err, f.publishDeleted(e, m))
	}
	return err
}

// publishDeleted publishes each instance's deletion once, after its last process has exited.
func (f *feed) publishDeleted(e *ipc.Event, members ...*member) (err error) {
	for _, m := range members {
		m.left = true
		if !m.deleted && (len(m.pids) == 0 || e.Type == ipc.EventDeleted) {
			m.deleted = true
			err = errors.Join(err, f.publishProcessEvent(e, m, "delete", true))
		}
	}
	return err
}

// publishProcessEvent publishes a process:event.
// It sets the status that follows from the event, as the instance's current status may be that of a later process.
func (f *feed) publishProcessEvent(e *ipc.Event, m *member, event string, manually bool) error {
	process := maps.Clone(m.env)
	switch event {
	case "online":
		process["status"] = ipc.Online
	case "exit", "stop":
		process["status"] = ipc.Stopped
		process["exit_code"] = e.Exit.Code
	case "delete":
		process["status"] = ipc.Stopped
	}
	return f.publish("process:event", e.Time, object{"event": event, "manually": manually, "process": process})
}
