package pm2

import (
	"maps"
	"slices"
	"strconv"

	"gpm/ipc"
	"gpm/ipc/pm2"
	"gpm/supervisor"
)

// member is an instance as the events have shown it so far. The supervisor may be further on.
type member struct {
	env      object // its pm2_env, as last seen
	pids     []int  // oldest first
	revision int    // of its last process
	exit     *ipc.Exit
	history  []ipc.Attempt // its app's
	// An instance that has left its app is deleted once its processes have gone.
	left, deleted bool
}

// roster has the instances that one subscriber knows of.
type roster struct {
	apps    *supervisor.Supervisor
	members map[string][]*member // by app and index
	owners  map[int]*member      // by pid
}

func newRoster(apps *supervisor.Supervisor) *roster {
	r := &roster{apps: apps, members: map[string][]*member{}, owners: map[int]*member{}}
	awake := apps.Awake()
	r.note(awake)
	for _, app := range awake {
		for _, i := range app.Instances {
			m := r.at(app.Name, i.Index)
			if m.exit = i.LastExit; i.PID != 0 || i.LastExit != nil {
				m.revision = max(m.revision, i.Revision)
			}
			r.add(m, i.PID)
		}
	}
	return r
}

func (r *roster) at(app string, index int) *member {
	if index >= len(r.members[app]) {
		r.recount(app)
	}
	if index >= len(r.members[app]) { // It has gone already.
		return &member{env: object{"name": app}}
	}
	return r.members[app][index]
}

// of returns the instance that an event is about.
func (r *roster) of(e *ipc.Event) *member {
	if m := r.owners[e.PID]; m != nil {
		return m
	}
	return r.at(e.App, *e.Instance)
}

func (r *roster) add(m *member, pid int) {
	if pid != 0 && r.owners[pid] == nil {
		r.owners[pid], m.pids = m, append(m.pids, pid)
	}
}

func (r *roster) remove(m *member, pid int) {
	delete(r.owners, pid)
	m.pids = slices.DeleteFunc(m.pids, func(other int) bool { return other == pid })
}

// look describes the instances that events are about. It does so at once, as each look reads the process table.
func (r *roster) look(events ...ipc.Event) {
	targets := map[string]bool{}
	for _, e := range events {
		if !slices.Contains([]ipc.EventType{ipc.EventSpawn, ipc.EventOnline, ipc.EventExit, ipc.EventCrashLoop}, e.Type) {
			continue
		} else if ids := r.apps.IDs(e.App); e.Instance != nil && *e.Instance >= 0 && *e.Instance < len(ids) {
			targets[strconv.Itoa(ids[*e.Instance])] = true
		}
	}
	if len(targets) > 0 {
		apps, _ := r.apps.Apps(slices.Collect(maps.Keys(targets)), false) // If one has gone since, what is known stands.
		r.note(apps)
	}
}

func (r *roster) note(apps []ipc.App) {
	for _, app := range apps {
		for _, process := range pm2.List([]ipc.App{app}) {
			at := slices.IndexFunc(app.Instances, func(i ipc.Instance) bool { return i.ID == process.ID })
			m := r.at(app.Name, app.Instances[at].Index)
			if m.left { // Another has its index now.
				m = new(member)
				r.members[app.Name][app.Instances[at].Index] = m
			}
			m.env, m.history = process.Env, app.History
		}
	}
}

// recount adds an app's new instances, and returns those that it has lost. A deleted app's wait for its last event.
func (r *roster) recount(app string) (lost []*member) {
	ids := r.apps.IDs(app)
	if len(ids) == 0 {
		return nil
	}
	for _, id := range ids[min(len(r.members[app]), len(ids)):] {
		r.members[app] = append(r.members[app], &member{env: object{"name": app, "pm_id": id}})
	}
	return r.members[app][len(ids):]
}
