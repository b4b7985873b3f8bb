package fleet

import (
	"errors"
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/ipc/launch"
	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/rollout"
)

// Check says what a reload would change, and changes nothing.
func (f *Fleet) Check(command *ipc.Command) ([]ipc.Plan, error) {
	f.admitting.Lock()
	defer f.admitting.Unlock()
	jobs, err := f.deployments(ipc.Reload, command)
	if err == nil {
		_, err = f.withDependencies(jobs, implied)
	}
	if err == nil {
		err = f.checkRoutes(jobs)
	}
	if err != nil {
		return nil, err
	}
	plans := []ipc.Plan{}
	for _, j := range jobs {
		plan := ipc.Plan{App: j.name(), Added: j.app == nil, Changes: []string{}}
		plan.Warnings = slices.Concat(j.next.Caveats, resolve.Unenforced(j.next))
		if j.app != nil {
			plan.Changes = j.app.View().Revision.Changes(j.next)
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (f *Fleet) deployments(verb ipc.Verb, command *ipc.Command) ([]*job, error) {
	if len(command.Targets)+len(command.Apps) == 0 {
		return nil, errNoTarget
	}
	command, once := splitGuard(verb, command)
	d := deployment{verb: verb, command: command, once: once, apps: &f.apps}
	jobs, err := f.declareAll(d)
	if err != nil || len(command.Targets) == 0 {
		return jobs, err
	}
	matches, err := f.matchSome(command.Targets, awake)
	d.several = len(matches) > 1
	for _, m := range matches {
		j, err := f.onTarget(d, m)
		if err != nil {
			return nil, events.Failure(m.app.Name, err)
		}
		jobs = append(jobs, j)
	}
	return jobs, err
}

func (f *Fleet) onTarget(d deployment, m match) (_ *job, err error) {
	next := m.app.View().Revision
	name, renames := newName(d.command)
	if renames = renames && name != m.app.Name; renames {
		err = f.checkRename(d, m, name)
	}
	switch {
	case err != nil:
	case m.Partial() && (d.changes() || len(d.once) > 0):
		err = rollout.ErrSettingsOfInstance
	case d.changes() || len(d.once) > 0:
		next, err = d.resolve(next)
	}
	if err == nil && d.passesOver(m) {
		return finishedJob(m.app), nil
	} else if err == nil && !m.Partial() {
		err = d.refuseRolledBack(m.app)
	}
	if err != nil {
		return nil, err
	}
	j := d.job(m, next)
	if renames {
		j.renames, j.replaces = name, f.apps.named(name)
	}
	return j, nil
}

// declareAll has a job for each app that a command declares.
func (f *Fleet) declareAll(d deployment) ([]*job, error) {
	apps, taken := d.command.Apps, map[string]bool{}
	sources, jobs, faults := make([]revision.Source, len(apps)), make([]*job, len(apps)), make([]error, len(apps))
	for i := range apps {
		sources[i], faults[i] = f.sourceOf(d, apps[i], taken)
	}
	actor.Split(len(apps), func(from, to int) {
		for i := from; i < to; i++ {
			own := d
			if own.declared = &apps[i]; faults[i] == nil {
				jobs[i], faults[i] = f.declare(own, sources[i])
			}
		}
	})
	for i, fault := range faults {
		if fault != nil {
			return nil, events.Failure(apps[i].Spec.Name, fault)
		}
	}
	return jobs, nil
}

// sourceOf applies the command's settings, and gives the app a name that is not taken.
func (f *Fleet) sourceOf(d deployment, declared ipc.Declaration, taken map[string]bool) (revision.Source, error) {
	source := revision.Source{Declaration: declared, Shell: launch.WithoutGiven(d.command.Shell)}
	if d.command.Environment != nil {
		source.Environment = *d.command.Environment
	}
	if err := source.Spec.Apply(d.command.Changes); err != nil {
		return source, err
	}
	name := source.Spec.Name
	for n := 2; d.command.Force && (taken[source.Spec.Name] || f.inUse(source.Spec.Name)); n++ {
		source.Spec.Name = fmt.Sprintf("%s-%d", name, n)
	}
	if name = source.Spec.Name; taken[name] {
		return source, errors.New("two apps have this name; give each its own")
	} else if f.renaming[name] {
		return source, errRenaming
	}
	taken[name] = true
	return source, nil
}

func (f *Fleet) declare(d deployment, source revision.Source) (*job, error) {
	existing := f.apps.named(source.Spec.Name)
	if existing == nil || d.verb == ipc.Start && isDormant(existing) {
		first, err := resolve.Source(source)
		if err == nil && (existing == nil || !sameApp(existing.View().Revision, first, source.File)) {
			j := d.job(match{}, first)
			j.replaces = existing
			return j, d.refuseNewInRejected(first)
		} else if existing == nil {
			return nil, err
		}
	}
	next, err := d.resolve(existing.View().Revision)
	if err == nil {
		err = d.refuseRolledBack(existing)
	}
	if err != nil {
		return nil, err
	}
	return d.job(match{app: existing}, next), nil
}

func (d deployment) job(m match, next *revision.Revision) *job {
	request := rollout.Request{
		Verb: d.verb, Target: m.Target, AcceptPorts: d.command.AcceptPorts,
		Added:       m.app == nil,
		Declared:    d.declared != nil,
		Named:       slices.Contains(d.command.Targets, next.Spec.Name),
		Changes:     d.changes(),
		SetsCount:   d.fromFile() || d.changesKey("instances"),
		CountsAlone: d.changesKey("instances") && !d.changesKey("exec_mode"),
		SetsEnv:     d.command.Environment != nil,
		WaitDrained: d.command.WaitDrained,
		OnlyChanged: d.command.OnlyChanged,
		Once:        d.once,
	}
	j := &job{app: m.app, next: next}
	if d.verb == ipc.Reload {
		j.key = []any{request, d.inputs()}
	}
	request.Resolve, request.Rejected = d.resolve, d.rejected()
	j.script = func(r *rollout.Runner) error { return r.Deploy(request) }
	if d.verb == ipc.Restart {
		j.script = rollout.WithStopOptions(only(d.command.Changes, stopOptionKeys...), j.script)
	}
	return j
}
