package supervisor

import (
	"maps"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// deployment is what a start, restart or reload asks of one app.
type deployment struct {
	verb     ipc.Verb
	command  *ipc.Command
	declared *ipc.Declaration // nil if the app was a target
	ids      []int            // nil for all instances
	added    bool             // the app is new, and its first revision is resolved
}

// source returns what the next revision is made from, given the last.
func (d *deployment) source(last revision.Source) (revision.Source, error) {
	next := last
	if d.declared != nil && d.declared.File != "" {
		next.Spec, next.File = d.declared.Spec, d.declared.File
	}
	if d.command.UpdateEnv || d.declared != nil && d.declared.File != "" {
		next.Shell = ipc.Env{}
		maps.Copy(next.Shell, last.Shell)
		maps.Copy(next.Shell, d.command.Shell)
	}
	err := next.Spec.Apply(d.command.Changes)
	if d.declared != nil && d.declared.File == "" { // A script's path is from the caller's folder.
		next.Spec.Script, next.Spec.Cwd = d.declared.Spec.Script, d.declared.Spec.Cwd
	}
	next.Spec.Name = last.Spec.Name
	return next, err
}

func (d *deployment) resolve(last revision.Source) (*revision.Revision, error) {
	source, err := d.source(last)
	if err != nil {
		return nil, err
	}
	return revision.Resolve(source)
}

func (d *deployment) changes() bool {
	return d.declared != nil || len(d.command.Changes) > 0 || d.command.UpdateEnv
}

func (d *deployment) setsCount() bool {
	return d.declared != nil && d.declared.File != "" || changesKey(d.command.Changes, "instances")
}

func changesKey(changes ipc.Settings, name string) bool {
	for spelled := range changes {
		if key, _ := ipc.FindKey(spelled); key.Name == name {
			return true
		}
	}
	return false
}

func (d *deployment) run(t *task) error {
	r := &rollout{task: t, next: t.current(), count: t.Count, slots: t.selected(d.ids), careful: d.verb != ipc.Restart}
	running := slices.ContainsFunc(t.Slots, func(s *slot) bool { return s.server() != nil })
	switch {
	case d.added && !r.next.Spec.Autostart:
		t.say(nil, "added, and not started (autostart is off)")
		return nil
	case d.added:
		t.announce("starting %s in %s mode", plural(r.count, "instance"), r.next.Mode())
		return r.run()
	case d.verb == ipc.Start && !d.changes() && (running || d.ids != nil):
		r.careful = false
		if r.slots = slices.DeleteFunc(r.slots, func(s *slot) bool { return s.server() != nil }); len(r.slots) == 0 {
			t.say(nil, "already online")
			return nil
		}
		return r.run()
	case d.ids != nil: // Its siblings keep their revision, so it does too.
		return r.run()
	}

	var err error
	if r.next, err = d.resolve(t.current().Source); err != nil {
		return err
	}
	t.Latest++
	r.next.Number, t.Revisions[t.Latest] = t.Latest, r.next
	if !t.Scaled || d.setsCount() {
		r.count = r.next.Count
	}
	t.grow(r.count)
	r.slots = t.Slots[:r.count]

	switch {
	case d.declared != nil && !r.next.Spec.Autostart && !t.wanted():
		t.say(nil, "updated, and not started (autostart is off)")
		r.settle()
	case !running:
		t.announce("starting %s of revision %d", plural(r.count, "instance"), r.next.Number)
		err = r.run()
	case d.verb == ipc.Restart:
		t.announce("restarting as revision %d", r.next.Number)
		err = r.run()
	default:
		t.announce("reloading to revision %d", r.next.Number)
		err = r.run()
	}
	t.Scaled = t.Scaled && (err != nil || !d.setsCount())
	return err
}
