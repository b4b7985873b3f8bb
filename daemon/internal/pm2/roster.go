package pm2

import (
	"maps"
	"slices"
	"strconv"

	"gpm/ipc"
	"gpm/ipc/pm2"
	"gpm/supervisor"
)

// member is an instance as the events so far have shown it. The supervisor's state may be newer.
type member struct {
	env      object // its pm2_env, as last seen
	pids     []int  // oldest first
	revision int    // of its last process
	exit     *ipc.Exit
	history  []ipc.Attempt // the history of its app
	// left is set once the instance is no longer part of its app. deleted is set once that has been published.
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
			m.exit = i.LastExit
			if i.PID != 0 || i.LastExit != nil {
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
	if index >= len(r.members[app]) { // The instance has gone already.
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
		r.owners[pid] = m
		m.pids = append(m.pids, pid)
	}
}

func (r *roster) remove(m *member, pid int) {
	delete(r.owners, pid)
	m.pids = slices.DeleteFunc(m.pids, func(other int) bool { return other == pid })
}

// refresh reloads the settings of the instances that the events are about.
// It makes one query for all of them, as each query reads the process table.
func (r *roster) refresh(events ...ipc.Event) {
	targets := map[string]bool{}
	for _, e := range events {
		changing := []ipc.EventType{ipc.EventSpawn, ipc.EventOnline, ipc.EventExit, ipc.EventCrashLoop}
		if !slices.Contains(changing, e.Type) {
			continue
		}
		if ids := r.apps.IDs(e.App); e.Instance != nil && *e.Instance >= 0 && *e.Instance < len(ids) {
			targets[strconv.Itoa(ids[*e.Instance])] = true
		}
	}
	if len(targets) > 0 {
		// If an instance has gone since, the old settings stay.
		apps, _ := r.apps.Apps(slices.Collect(maps.Keys(targets)), false)
		r.note(apps)
	}
}

func (r *roster) note(apps []ipc.App) {
	for _, app := range apps {
		for _, process := range pm2.List([]ipc.App{app}) {
			at := slices.IndexFunc(app.Instances, func(i ipc.Instance) bool { return i.ID == process.ID })
			m := r.at(app.Name, app.Instances[at].Index)
			if m.left { // A new instance has taken this index.
				m = new(member)
				r.members[app.Name][app.Instances[at].Index] = m
			}
			m.env = process.Env
			m.history = app.History
		}
	}
}

// recount adds an app's new instances, and returns the instances that the app has lost.
// For a deleted app it returns none, as the app's last event removes them.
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
