package fleet

import (
	"slices"
	"sync/atomic"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/rollout/task"
)

// job is a command's work for one app.
type job struct {
	app  *app.App           // nil until it is added
	next *revision.Revision // what it is expected to run afterwards
	// It has a script, which waits its turn, or else does its work directly.
	script rollout.Script
	// begin is the same for a verb that then waits.
	begin  func(task.Caller) (wait func() error)
	direct func(task.Caller) error
	// decision is promote or abort, for a job that is neither.
	decision ipc.Verb
	// key, unless nil, is deeply equal for two jobs of which one can stand for both.
	key any
	// replaces is a dormant app whose name it takes, and renames is the name that a restart gives its own.
	replaces *app.App
	renames  string
	// implied is set if it is only there as a dependency.
	implied bool
	// optional is set if it may be left undone while a canary waits.
	optional bool
	// member is its place in a transaction, and ready its vote.
	member *member
	ready  atomic.Bool

	after, before []*job // those that it waits for, and those that wait for it
	task          *task.Task
	ended         chan struct{}
	failure       *ipc.Error
}

func jobFor(a *app.App, script rollout.Script) *job {
	return &job{app: a, next: a.View().Revision, script: script}
}

func (j *job) name() string { return j.next.Spec.Name }

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// awaitEarlier waits for the jobs that come first, and returns the failure of one, if any has failed.
func (j *job) awaitEarlier(r *rollout.Runner) (*ipc.Error, error) {
	pending := func(earlier *job) bool { return !earlier.hasEnded() && !earlier.ready.Load() }
	err := r.Await(func() bool { return !slices.ContainsFunc(j.after, pending) })
	for _, earlier := range j.after {
		if err == nil && earlier.hasEnded() && earlier.failure != nil {
			return earlier.failure, nil
		}
	}
	return nil, err
}

// dispatch returns once each job has its place. interrupts is the verb, if that ends instances.
func (f *Fleet) dispatch(jobs []*job, interrupts ipc.Verb, report func(ipc.Progress)) {
	for _, j := range jobs {
		if j.ended = make(chan struct{}); j.app == nil {
			j.app = f.add(model.New(j.next, &f.ids, time.Now()))
		}
	}
	throttle := app.ThrottleFor(len(jobs))
	for _, j := range jobs {
		j.submit(interrupts, throttle, report)
	}
}

func (j *job) submit(interrupts ipc.Verb, throttle app.Throttle, report func(ipc.Progress)) {
	if j.task != nil {
		return
	}
	caller := task.Caller{Report: report, Done: func(err error) {
		j.failure = events.Failure(j.app.Name, err)
		if close(j.ended); err != nil && j.member != nil { // It may never have run.
			j.member.Vote(false)
		}
		for _, later := range j.before {
			later.app.Wake()
		}
	}}
	switch {
	case j.direct != nil:
		caller.Done(j.direct(caller))
		return
	case j.begin != nil:
		wait := j.begin(caller)
		go func() { caller.Done(wait()) }()
		return
	case j.decision != "":
		j.app.Decide(j.decision, caller)
		return
	}
	// Two jobs are only equal if they wait for the same tasks.
	key := []any{j.key, len(j.before) > 0}
	for _, earlier := range j.after {
		if earlier.submit(interrupts, throttle, report); !earlier.implied {
			key = append(key, earlier.name(), earlier.task.ID())
		}
	}
	t := &task.Task{Callers: []task.Caller{caller}, Interrupts: interrupts, Optional: j.implied || j.optional}
	if j.key != nil {
		t.Key = key
	}
	j.task = j.app.Submit(t, throttle, j.script)
}

// failuresOf waits for all jobs, or else lists the failures of those that end at once.
func failuresOf(jobs []*job, wait bool) (failures []*ipc.Error) {
	for _, j := range jobs {
		if wait {
			<-j.ended
		} else {
			j.app.AwaitUnderway()
		}
		if j.hasEnded() && j.failure != nil {
			failures = append(failures, j.failure)
		}
	}
	return failures
}
