package rollout

import (
	"errors"
	"fmt"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout/task"
)

// ErrDeleted is the result of a command whose app has gone before it.
var ErrDeleted = errors.New("it has been deleted meanwhile")

// Script is the work of one command.
type Script func(*Runner) error

// Result is the effect of a command's end.
type Result struct{ Err error }

// Output is a [model.Effect] or a [Result], with the callers of the command that ran when it arose.
type Output struct {
	Effect  model.Effect
	Callers []task.Caller
}

// Scheduler runs an app's commands in turn, and between them what gpm does by itself.
type Scheduler struct {
	app     *model.App
	hostFor func(*task.Task) Host
	queue   task.Queue
	upkeep  upkeep
	elastic elastic
	// advanceTrial is set while a command has a trial.
	advanceTrial func()
	output       []Output
}

// NewScheduler returns one whose own tasks get their host from hostFor.
func NewScheduler(app *model.App, hostFor func(*task.Task) Host) *Scheduler {
	return &Scheduler{app: app, hostFor: hostFor}
}

// Resume comes before any command, if the app is adopted.
func (s *Scheduler) Resume() {
	if t := new(task.Task); s.app.Trial != nil {
		s.Submit(t, s.hostFor(t), (*Runner).resume)
	}
}

// Submit queues a script as the body of a task, and returns the task that will answer.
func (s *Scheduler) Submit(t *task.Task, host Host, script Script) *task.Task {
	s.prepare(t, host, script)
	s.collect() // Its callers are not told what has happened before.
	if s.app.Trial.IsHeld() && !s.Idle() && t.Interrupts == "" {
		s.refuse(t)
		return t
	}
	return s.queue.Add(t)
}

func (s *Scheduler) prepare(t *task.Task, host Host, script Script) {
	runner := &Runner{app: s.app, host: host, task: t, queue: &s.queue, hold: s.hold}
	runner.watchTrial = func(advance func()) { s.advanceTrial = advance }
	t.Body = func() error {
		if s.app.Deleted() {
			return ErrDeleted
		}
		return script(runner)
	}
}

// hold lets the callers of a canary go. It may stay for days, so no other command waits behind it.
func (s *Scheduler) hold() {
	s.app.Trial.Hold()
	s.ended(nil)
	s.queue.First().Callers = nil
	for _, waiting := range s.queue.DropWaiting() {
		s.refuse(waiting)
	}
}

func (s *Scheduler) refuse(t *task.Task) {
	var result Result
	if name := shell.Quote(s.app.Name()); !t.Optional {
		const held = "the canary of revision %d is waiting; end it first, with `gpm promote %s` or `gpm abort %s`"
		result.Err = fmt.Errorf(held, s.app.Trial.Revision, name, name)
	}
	s.output = append(s.output, Output{result, t.Callers})
}

// Decide promotes or aborts a trial. The caller then hears how its reload goes on.
func (s *Scheduler) Decide(verb ipc.Verb, caller task.Caller) {
	s.collect()
	if s.app.Trial == nil {
		err := errors.New("it has no canary, and is not on probation")
		if last := s.app.History.Last(); last.Outcome == ipc.Failed {
			err = fmt.Errorf("%w; revision %d has failed: %s", err, last.Revision, last.Error)
		}
		s.output = append(s.output, Output{Result{err}, []task.Caller{caller}})
		return
	}
	if verb == ipc.Promote && s.app.Trial.Percent == 0 {
		err := errors.New("its canary has had no traffic yet; promote it once `gpm ls` shows it")
		s.output = append(s.output, Output{Result{err}, []task.Caller{caller}})
		return
	}
	if done := caller.Done; verb == ipc.Abort { // The failure of the reload is what it has asked for.
		caller.Done = func(error) { done(nil) }
		s.app.Tell(events.ToBoth("revision %d is aborted", s.app.Trial.Revision))
	}
	s.app.Trial.Decide(verb)
	s.queue.First().Callers = append(s.queue.First().Callers, caller)
}

// Idle reports whether no command runs.
func (s *Scheduler) Idle() bool { return s.queue.Len() == 0 }

// hasRoom reports whether gpm may begin a script of its own: no command runs, or a trial has parked its command.
func (s *Scheduler) hasRoom() bool { return s.Idle() || s.queue.HasRoomBeside() }

// Step goes as far as the state allows. It follows each batch of events.
func (s *Scheduler) Step() {
	s.runTasks()
	if s.app.Deleted() {
		return
	}
	due := s.app.KeepTime(!s.Idle())
	if s.hasRoom() {
		s.begin(s.upkeep.next(s.app, due))
	}
	if s.Idle() {
		s.begin(moveOrphans(s.app))
	}
	s.begin(s.resize())
	s.runTasks()
	s.app.Reconcile()
}

// runTasks also advances a trial, which may give its parked command work to do.
func (s *Scheduler) runTasks() {
	s.queue.Step(s.ended)
	for s.advanceTrial != nil && s.queue.First().IsParked() {
		before := s.app.Trial.Stage
		s.advanceTrial()
		if s.app.Trial.Stage == before {
			return
		}
		s.queue.Step(s.ended)
	}
}

// begin runs a script of gpm's own, unless the script is nil.
func (s *Scheduler) begin(script Script) {
	if script == nil {
		return
	}
	t := &task.Task{Background: true}
	if s.Idle() {
		s.Submit(t, s.hostFor(t), script)
	} else {
		s.prepare(t, s.hostFor(t), script)
		s.queue.AddBeside(t)
	}
	s.queue.Step(s.ended)
}

// TakeOutput returns what must be done for the steps so far, once their state is stored.
func (s *Scheduler) TakeOutput() []Output {
	s.collect()
	output := s.output
	s.output = nil
	return output
}

func (s *Scheduler) ended(err error) {
	s.collect()
	s.output = append(s.output, Output{Result{err}, s.queue.Callers()})
}

func (s *Scheduler) collect() {
	for _, effect := range s.app.TakeEffects() {
		s.output = append(s.output, Output{effect, s.queue.Callers()})
	}
}
