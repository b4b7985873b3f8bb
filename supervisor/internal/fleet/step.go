package fleet

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/fleet/sequence"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/rollout/task"
)

// step is a command's work for one app. It has a script, which waits its turn in the app's queue, or else it is direct.
type step struct {
	*sequence.Step
	// app is nil until a new app has been added.
	app *app.App
	// next is what the app is expected to run afterwards.
	next *revision.Revision
	// direct does the work of a verb that needs no place in the queue. It may wait.
	direct func(task.Caller) error
	// mergeKey, unless nil, is deeply equal for two steps of which one can stand for both.
	mergeKey any
	// replaces is a dormant app whose name this app takes.
	replaces *app.App
	// newName is the name that a restart gives to the app.
	newName string

	task *task.Task
}

func newStep(a *app.App, next *revision.Revision, script rollout.Script) *step {
	s := &step{Step: sequence.NewStep(&next.Spec, script), app: a, next: next}
	if a == nil && !next.Spec.Autostart {
		s.Role = sequence.AddedOnly
	}
	return s
}

func stepFor(a *app.App, script rollout.Script) *step { return newStep(a, a.View().Revision, script) }

// inSequence returns the part of each step that package sequence orders, and the way back from that part.
func inSequence(steps []*step) ([]*sequence.Step, map[*sequence.Step]*step) {
	parts, stepOf := make([]*sequence.Step, len(steps)), map[*sequence.Step]*step{}
	for i, s := range steps {
		parts[i], stepOf[s.Step] = s.Step, s
	}
	return parts, stepOf
}

// dispatcher puts the steps of one command in their apps' queues.
type dispatcher struct {
	verb     ipc.Verb
	report   func(ipc.Progress)
	throttle app.Throttle
	stepOf   map[*sequence.Step]*step
}

// dispatch adds the new apps, and returns once each script has its place. It waits for no I/O.
func (f *Fleet) dispatch(steps []*step, verb ipc.Verb, report func(ipc.Progress)) {
	for _, s := range steps {
		if s.app == nil {
			s.app = f.add(model.New(s.next, &f.ids, time.Now()))
		}
		s.Wake = s.app.Wake
	}
	d := dispatcher{verb: verb, report: report, throttle: app.ThrottleFor(len(steps))}
	_, d.stepOf = inSequence(steps)
	for _, s := range steps {
		d.submit(s)
	}
}

func (d dispatcher) submit(s *step) {
	if s.task != nil || s.direct != nil {
		return
	}
	caller := task.Caller{Report: d.report, Done: s.End}
	if d.verb == ipc.Promote || d.verb == ipc.Abort {
		s.app.Decide(d.verb, caller)
		return
	}
	// Two steps are equal only if they wait for the same tasks.
	key := []any{s.mergeKey, s.IsAwaited()}
	for _, part := range s.After() {
		earlier := d.stepOf[part]
		d.submit(earlier)
		if earlier.Role != sequence.Dependency {
			key = append(key, earlier.Name, earlier.task.ID())
		}
	}
	t := &task.Task{Callers: []task.Caller{caller}, Optional: s.Role == sequence.Dependency || d.verb == ipc.Resurrect}
	if d.verb == ipc.Stop || d.verb == ipc.Delete || d.verb == ipc.Kill {
		t.Interrupts = d.verb
	}
	if s.mergeKey != nil {
		t.Key = key
	}
	s.task = s.app.Submit(t, d.throttle, s.Script)
}

// runDirect does the direct steps. Only those of a pause take long, so only they run side by side.
func runDirect(steps []*step, verb ipc.Verb, report func(ipc.Progress)) {
	for _, s := range steps {
		run := func() { s.End(s.direct(task.Caller{Report: report})) }
		if s.direct != nil && verb == ipc.Pause {
			go run()
		} else if s.direct != nil {
			run()
		}
	}
}

// awaitFailures waits for all steps to end.
func awaitFailures(steps []*step) []*ipc.Error {
	for _, s := range steps {
		<-s.Ended()
	}
	return failuresOf(steps)
}

// awaitEarlyFailures waits only until each step has ended, or waits for something that takes time.
func awaitEarlyFailures(steps []*step) []*ipc.Error {
	for _, s := range steps {
		s.app.AwaitUnderway()
	}
	return failuresOf(steps)
}

// awaitAsAsked follows the command's --no-wait.
func awaitAsAsked(steps []*step, command *ipc.Command) []*ipc.Error {
	if command.NoWait {
		return awaitEarlyFailures(steps)
	}
	return awaitFailures(steps)
}

func failuresOf(steps []*step) (failures []*ipc.Error) {
	for _, s := range steps {
		if failure := s.Failure(); failure != nil {
			failures = append(failures, failure)
		}
	}
	return failures
}
