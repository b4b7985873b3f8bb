// Package task runs the commands of one app, one after another, as coroutines.
//
// A command reads from top to bottom and gives way only where it waits, so it needs no lock on the state.
// The package has no goroutine, no I/O and no clock.
package task

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"gpm/ipc"
)

var errPreempted = errors.New("it gave way to a command")

// Caller hears how a command goes. Neither function may wait.
type Caller struct {
	Report func(ipc.Progress)
	Done   func(error)
}

// Task is one command.
type Task struct {
	Body    func() error
	Callers []Caller
	// Interrupts is the verb of a task that ends instances. It cancels all earlier ones that do not.
	Interrupts ipc.Verb
	// Background is set for gpm's own idea, which gives way to any command.
	Background bool
	// Optional is set if it may be left undone while the first task is held up for good.
	Optional bool
	// Key, unless nil, is deeply equal for two tasks of which one can stand for both.
	Key any

	id        int
	cancelled error
	resume    func() (func() bool, bool)
	yield     func(func() bool) bool
	canGoOn   func() bool
	parked    bool
}

// Queue is an app's tasks. The first one runs.
type Queue struct {
	tasks []*Task
	// beside is a background task that runs while the first task is parked.
	beside *Task
	added  int
}

// Add returns the task that will answer: an equal one, if that is last and still waits, or else this one.
func (q *Queue) Add(t *Task) *Task {
	if n := len(q.tasks); n > 0 && q.tasks[n-1].standsFor(t) {
		last := q.tasks[n-1]
		last.Callers = append(last.Callers, t.Callers...)
		return last
	}
	for _, earlier := range q.tasks {
		if t.Interrupts != "" && earlier.Interrupts == "" {
			earlier.cancelled = fmt.Errorf("interrupted by `gpm %s`", t.Interrupts)
		} else if earlier.Background {
			earlier.cancelled = errPreempted
		}
	}
	q.added++
	t.id, q.tasks = q.added, append(q.tasks, t)
	return t
}

func (t *Task) standsFor(later *Task) bool {
	return t.Key != nil && t.resume == nil && reflect.DeepEqual(t.Key, later.Key)
}

// Len counts the task that runs and those that wait.
func (q *Queue) Len() int { return len(q.tasks) }

// Callers are those of the task that runs.
func (q *Queue) Callers() []Caller {
	if len(q.tasks) == 0 {
		return nil
	}
	return q.tasks[0].Callers
}

// First is the task that runs.
func (q *Queue) First() *Task { return q.tasks[0] }

// DropWaiting removes all others, and returns them.
func (q *Queue) DropWaiting() []*Task {
	waiting := q.tasks[1:]
	q.tasks = q.tasks[:1:1]
	return waiting
}

// HasRoomBeside reports whether the first task is parked, with no task beside it.
func (q *Queue) HasRoomBeside() bool {
	return len(q.tasks) > 0 && q.tasks[0].parked && q.beside == nil
}

// AddBeside runs a task while the first one is parked. The task is cancelled as soon as the first can go on.
func (q *Queue) AddBeside(t *Task) { q.beside = t }

// Step runs tasks until each has to wait. It calls ended for each task of the queue that ends,
// while that task is still the first.
func (q *Queue) Step(ended func(error)) {
	if q.beside != nil {
		if q.tasks[0].canGoOn() {
			q.beside.cancelled = errPreempted
		}
		if !q.beside.advance(func(error) {}) {
			return
		}
		q.beside = nil
	}
	for len(q.tasks) > 0 && q.tasks[0].advance(ended) {
		q.tasks = slices.Delete(q.tasks, 0, 1)
	}
}

// advance runs the task for as long as it can go on, and reports whether it has ended.
func (t *Task) advance(ended func(error)) bool {
	if t.resume == nil {
		t.resume, _ = iter.Pull(func(yield func(func() bool) bool) { ended(t.run(yield)) })
		t.canGoOn = func() bool { return true }
	}
	for t.canGoOn() {
		var waits bool
		t.canGoOn, waits = t.resume()
		if !waits {
			return true
		}
	}
	return false
}

func (t *Task) run(yield func(func() bool) bool) error {
	if t.yield = yield; t.cancelled != nil {
		return t.cancelled
	}
	return t.Body()
}

// ID tells it from the other tasks of its queue.
func (t *Task) ID() int { return t.id }

// Cancelled says why the task should end, if it should.
func (t *Task) Cancelled() error { return t.cancelled }

// Await returns when the condition holds, or with an error if the task is cancelled.
func (t *Task) Await(condition func() bool) error {
	t.suspend(func() bool { return t.cancelled != nil || condition() })
	return t.cancelled
}

// Park is Await for a long wait, during which a background task may run beside this one.
func (t *Task) Park(condition func() bool) error {
	t.parked = true
	err := t.Await(condition)
	t.parked = false
	return err
}

// IsParked reports whether the task waits in Park.
func (t *Task) IsParked() bool { return t.parked }

func (t *Task) suspend(until func() bool) {
	if !until() {
		t.yield(until)
	}
}

// Aside waits for work that goes on elsewhere, and that never outlasts the task.
// The work must have done called between two steps of the queue, also after its cancel has been.
func (t *Task) Aside(begin func(done func(error)) (cancel func())) error {
	var failure error
	ended := false
	hasEnded := func() bool { return ended }
	cancel := begin(func(err error) { failure, ended = err, true })
	_ = t.Await(hasEnded)
	cancel()
	t.suspend(hasEnded)
	return cmp.Or(t.cancelled, failure)
}
