package supervisor

import (
	"cmp"
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/revision"
)

// deployment is what a start, restart, reload or rollback asks of one app.
type deployment struct {
	verb     ipc.Verb
	command  *ipc.Command
	declared *ipc.Declaration // nil if the app was a target
	ids      []int            // nil for all instances
	added    bool             // the app is new, and its first revision is resolved
	changed  string           // the files that are its cause, if no operator is
}

// plainStart is `gpm start APP`.
func plainStart() *deployment { return &deployment{verb: ipc.Start, command: &ipc.Command{}} }

func (d *deployment) run(t *task) error {
	running := slices.ContainsFunc(t.Slots, func(s *slot) bool { return s.server() != nil })
	defer func() { t.Owed = false }()
	switch unchanged := d.verb == ipc.Start && !d.changes(); {
	case d.verb != ipc.Start && !d.changes() && t.current().IsJob() && t.Slots[0].Halted && !slices.Contains(d.command.Targets, t.name):
		t.say(nil, "stays stopped; `gpm start %s` schedules it again", shell.Quote(t.name))
		return nil
	case unchanged && t.current().IsJob() && !t.NextRun.IsZero():
		t.say(nil, "already scheduled")
		return nil
	case unchanged && (running || d.ids != nil):
		return t.startMissing(d.ids, d.command.AcceptPorts)
	case d.ids != nil: // Its siblings keep their revision, so it does too.
		r := &rollout{task: t, next: t.current(), count: t.Count, slots: t.selected(d.ids)}
		r.careful, r.acceptPorts = d.verb != ipc.Restart, d.command.AcceptPorts
		return r.run()
	}

	next, err := d.choose(t)
	if err != nil {
		return err
	}
	r := &rollout{task: t, next: next, count: t.Count, careful: d.verb != ipc.Restart, hasty: d.changed != ""}
	// Another release that has deployed before had ports of its own.
	r.acceptPorts = d.command.AcceptPorts || d.verb == ipc.Rollback && next.Folder() != t.current().Folder()
	if !t.Scaled || d.setsCount() || next.IsJob() {
		r.count = next.Count
	}
	before := t.lasting
	if t.attempt(next, cmp.Or(d.changed, string(d.verb))); d.changed == "" {
		if err := t.mustPersist(); err != nil {
			if t.lasting = before; d.added {
				t.forgetApp()
			}
			return err
		}
	}
	t.grow(r.count)
	err = d.deploy(r, running)
	if t.conclude(err); !d.added {
		t.countReload()
	}
	t.Scaled = t.Scaled && (err != nil || !d.setsCount())
	return err
}

// startMissing starts the current revision where no instance is online.
func (t *task) startMissing(ids []int, acceptPorts bool) error {
	r := &rollout{task: t, next: t.current(), count: t.Count, acceptPorts: acceptPorts}
	if r.slots = slices.DeleteFunc(t.selected(ids), func(s *slot) bool { return s.server() != nil }); len(r.slots) == 0 {
		t.say(nil, "already online")
		return nil
	} else if r.slots[0].Listens && !acceptPorts {
		r.least = 1
	}
	return r.run()
}

// choose returns the revision to deploy. Only an operator's command follows a link to another release.
func (d *deployment) choose(t *task) (*revision.Revision, error) {
	switch {
	case d.added:
		return t.current(), nil
	case d.changed != "":
		return t.current().Again()
	case d.verb == ipc.Rollback:
		return t.earlier(d.command.Revision)
	}
	return d.resolve(t.current().Source)
}

func (d *deployment) deploy(r *rollout, running bool) error {
	d.explain(r)
	if d.declared != nil && !r.next.Spec.Autostart && !r.wanted() {
		r.say(nil, "%s, and not started (autostart is off)", map[bool]string{true: "added", false: "updated"}[d.added])
		r.settle()
		return nil
	}
	if d.changed == "" {
		r.takeCharge()
	}
	if err := r.prepare(d.verb != ipc.Rollback); err != nil {
		return err
	}
	if r.next.IsJob() {
		return r.schedule(d.verb == ipc.Restart && slices.Contains(d.command.Targets, r.name))
	}
	switch {
	case !running:
		r.announce("starting %s of revision %d in %s mode", plural(r.count, "instance"), r.next.Number, r.next.Mode())
	case d.verb == ipc.Restart:
		r.announce("restarting as revision %d", r.next.Number)
	case d.verb == ipc.Rollback:
		r.announce("rolling back to revision %d", r.next.Number)
	default:
		r.announce("reloading to revision %d", r.next.Number)
	}
	r.slots = unhalted(r.Slots[:r.count])
	return r.run()
}

// explain says what the new revision changes, and where that is less than its operator may expect.
func (d *deployment) explain(r *rollout) {
	if r.next != r.current() {
		for _, line := range r.current().Moves(r.next) {
			r.announce("%s", line)
		}
	}
	for _, caveat := range r.next.Caveats {
		if d.verb == ipc.Start || !slices.Contains(r.current().Caveats, caveat) {
			r.warnOfApp(caveat)
		}
	}
	if name := r.next.Environment; d.command.Environment != nil && name != "" && r.next.Spec.Environments[name] == nil {
		r.report(nil, true, fmt.Sprintf("it has no env_%s, so --env %s adds nothing", name, name))
	}
	if d.verb == ipc.Rollback && r.next != r.current() && r.next.Folder() == r.current().Folder() {
		r.report(nil, true, fmt.Sprintf("revision %d ran from the same folder, %s: its settings and variables come back, but code that was overwritten in place cannot", r.next.Number, r.next.Folder()))
	}
}
