package fleet

import (
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/rollout/task"
)

var errClosing = &ipc.Error{Message: "the daemon is shutting down or being updated; try again in a moment"}

// Accept begins a verb, and returns what waits for its result. An error means that nothing has changed.
func (f *Fleet) Accept(verb ipc.Verb, command *ipc.Command, report func(ipc.Progress)) (func() *ipc.Result, error) {
	f.admitting.Lock()
	defer f.admitting.Unlock()
	if f.closing {
		return nil, errClosing
	} else if verb == ipc.Save {
		return func() *ipc.Result { return f.result(nil, nil) }, f.snapshot(command.Force, report)
	}
	jobs, err := f.admit(verb, command)
	if err != nil {
		return nil, err
	}
	f.mentionDormant(command.Targets, jobs, report)
	for _, j := range jobs {
		if err := f.evict(j.replaces, report); err != nil {
			return nil, err
		}
	}
	var failures []*ipc.Error
	for _, fault := range f.damage {
		if verb == ipc.Resurrect {
			failures = append(failures, &ipc.Error{Message: fault.Error()})
		} else {
			report(ipc.Progress{App: "gpm", Warning: true, Message: fault.Error()})
		}
	}
	f.damage = nil
	if len(jobs) == 1 && jobs[0].renames != "" {
		return f.rename(jobs[0], command, report), nil
	}
	var interrupts ipc.Verb
	if verb == ipc.Stop || verb == ipc.Delete {
		interrupts = verb
		stopInOrder(jobs)
	}
	f.dispatch(jobs, interrupts, report)
	return func() *ipc.Result {
		failures = append(failures, failuresOf(jobs, !command.NoWait)...)
		for i := 0; command.WaitDrained && !command.NoWait && i < len(jobs); i++ {
			if err := jobs[i].app.AwaitDrained(); err != nil {
				failures = append(failures, events.Failure(jobs[i].name(), err))
			}
		}
		return f.result(jobs, failures)
	}, nil
}

func (f *Fleet) result(jobs []*job, failures []*ipc.Error) *ipc.Result {
	result := &ipc.Result{OK: len(failures) == 0, Errors: failures, Instances: []ipc.Instance{}}
	var concerned []match
	for _, j := range jobs {
		if f.apps.named(j.app.Name) == j.app {
			concerned = append(concerned, match{app: j.app})
		}
	}
	for _, described := range f.describe(concerned, false) {
		result.Instances = append(result.Instances, described.Instances...)
	}
	return result
}

// admit checks the whole command before any app is touched. Each script checks again when it runs.
func (f *Fleet) admit(verb ipc.Verb, command *ipc.Command) (jobs []*job, _ error) {
	switch verb {
	case ipc.Start, ipc.Restart, ipc.Reload:
		jobs, err := f.deployments(verb, command)
		if err == nil && len(jobs) == 1 && jobs[0].renames != "" { // Its heir waits for the dependencies.
			return jobs, nil
		} else if err == nil {
			jobs, err = f.withDependencies(jobs, deployment{verb: verb, command: command, apps: &f.apps}.imply)
		}
		if err == nil {
			err = f.checkRoutes(jobs)
		}
		if err == nil && command.Atomic {
			makeAtomic(jobs)
		}
		return jobs, err
	case ipc.Rollback:
		return f.rollbacks(command)
	case ipc.Resurrect:
		f.addFromSnapshot()
		return f.resurrections(), nil
	}
	if len(command.Targets) == 0 {
		return nil, errNoTarget
	}
	stopOptions, choose := only(command.Changes, stopOptionKeys...), slices.Clone[[]*app.App]
	if err := new(ipc.Spec).Apply(stopOptions); err != nil {
		return nil, err
	} else if verb == ipc.Stop || verb == ipc.Scale {
		choose = awake
	}
	matches, err := f.matchSome(command.Targets, choose)
	hasNoTrial := func(m match) bool { return m.app.View().Trial == nil }
	tried := slices.DeleteFunc(slices.Clone(matches), hasNoTrial)
	if len(tried) > 0 && (verb == ipc.Promote || verb == ipc.Abort) {
		matches = tried
	}
	for _, m := range matches {
		j := jobFor(m.app, nil)
		switch jobs = append(jobs, j); verb {
		case ipc.Stop:
			j.script = rollout.WithStopOptions(stopOptions, func(r *rollout.Runner) error { return r.Stop(m.Target) })
		case ipc.Delete:
			j.script = rollout.WithStopOptions(stopOptions, func(r *rollout.Runner) error { return r.Delete(m.Target) })
		case ipc.Scale:
			j.script = func(r *rollout.Runner) error { return r.Scale(command.Count) }
		case ipc.Promote, ipc.Abort:
			j.decision = verb
		case ipc.Pause:
			j.begin = m.app.Pause
		case ipc.Resume:
			j.direct = m.app.Resume
		case ipc.Reset:
			j.direct = func(c task.Caller) error { return m.app.Reset(m.ids(), c) }
		case ipc.SendSignal:
			j.direct = func(c task.Caller) error { return m.app.Signal(m.ids(), command.Signal, command.Server, c) }
		case ipc.Flush:
			j.direct = m.app.Flush
		default:
			return nil, &ipc.Error{Message: fmt.Sprintf("there is no verb %q", verb)}
		}
	}
	return jobs, err
}
