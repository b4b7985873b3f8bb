package rollout

import (
	"errors"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/task"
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
	output  []Output
}

// NewScheduler returns one whose own tasks get their host from hostFor.
func NewScheduler(app *model.App, hostFor func(*task.Task) Host) *Scheduler {
	return &Scheduler{app: app, hostFor: hostFor}
}

// Submit queues a script as the body of a task, and returns the task that will answer.
func (s *Scheduler) Submit(t *task.Task, host Host, script Script) *task.Task {
	t.Body = func() error {
		if s.app.Deleted() {
			return ErrDeleted
		}
		return script(&Runner{app: s.app, host: host, task: t, queue: &s.queue})
	}
	s.collect() // Its callers are not told what has happened before.
	return s.queue.Add(t)
}

// Idle reports whether no command runs.
func (s *Scheduler) Idle() bool { return s.queue.Len() == 0 }

// Step goes as far as the state allows. It follows each batch of events.
func (s *Scheduler) Step() {
	if s.queue.Step(s.ended); s.app.Deleted() {
		return
	}
	if due := s.app.KeepTime(!s.Idle()); s.Idle() {
		if script := s.upkeep.next(s.app, due); script != nil {
			t := &task.Task{Background: true}
			s.Submit(t, s.hostFor(t), script)
			s.queue.Step(s.ended)
		}
	}
	s.app.Reconcile()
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
