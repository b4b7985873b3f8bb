package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"gpm/ipc"
)

// task is a command on one app, written from top to bottom. It is a coroutine of
// the app's goroutine: it may touch the state, and it gives way in await.
// An app's tasks run one after another.
type task struct {
	*app
	body func(*task) error
	// A task that ends instances goes before all others, which it cancels.
	cancels   string
	unasked   bool // gpm's own idea, which gives way to any command
	progress  func(ipc.Progress)
	done      func(error)
	cancelled error
	turns     turns
	endTurn   func()
	rolledOut bool
	windingUp bool // it waits on, though it is cancelled

	resume func() (func() bool, bool)
	yield  func(func() bool) bool
	until  func() bool
}

var errDeleted = errors.New("it has been deleted meanwhile")

func (a *app) enqueue(t *task) {
	t.app = a
	for _, earlier := range a.tasks {
		if t.cancels != "" && earlier.cancels == "" {
			earlier.cancelled = fmt.Errorf("interrupted by `gpm %s`", t.cancels)
		} else if earlier.unasked {
			earlier.cancelled = errors.New("it gave way to a command")
		}
	}
	a.tasks = append(a.tasks, t)
	a.lookAgainAt(a.now)
}

func (a *app) stepTasks() {
	for len(a.tasks) > 0 {
		t := a.tasks[0]
		if t.resume == nil {
			t.resume, _ = iter.Pull(t.run)
		} else if (t.cancelled == nil || t.windingUp) && !t.until() {
			return
		}
		var waits bool
		if t.until, waits = t.resume(); !waits {
			a.tasks = a.tasks[1:]
		}
	}
}

func (t *task) run(yield func(func() bool) bool) {
	t.yield = yield
	err := t.cancelled
	if t.deleted {
		err = errDeleted
	} else if err == nil {
		err = t.body(t)
	}
	if t.endTurn != nil {
		t.endTurn()
	}
	t.committed = append(t.committed, func() { t.done(err) })
}

// await returns when the condition holds, or with an error if the task is cancelled.
func (t *task) await(condition func() bool) error {
	if t.cancelled == nil && !condition() {
		t.yield(condition)
	}
	return t.cancelled
}

// aside runs work that blocks on a goroutine of its own, where it must not touch the state. It never outlasts the task.
func (t *task) aside(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	var failure error
	ended := false
	hasEnded := func() bool { return ended }
	go func() {
		err := work(ctx)
		t.events.Post(func() { failure, ended = err, true })
	}()
	_ = t.await(hasEnded)
	if cancel(); !ended {
		t.windingUp = true
		t.yield(hasEnded)
		t.windingUp = false
	}
	return cmp.Or(t.cancelled, failure)
}

// awaitGone waits for the whole tree of each process.
func (t *task) awaitGone(processes []*process) error {
	stuck := func(p *process) bool { return !p.gone && p.unkillable != 0 }
	err := t.await(func() bool {
		return !slices.ContainsFunc(processes, func(p *process) bool { return !p.gone && !stuck(p) })
	})
	if i := slices.IndexFunc(processes, stuck); err == nil && i >= 0 {
		return fmt.Errorf("pid %d outlasts SIGKILL: it belongs to another user, or waits in the kernel; end it yourself", processes[i].unkillable)
	}
	return err
}

// lingerFor waits a moment for processes on their way out, so that a command mostly leaves a settled list.
func (t *task) lingerFor(processes []*process) {
	if t.unasked {
		return
	}
	limit := t.now.Add(time.Second)
	_ = t.await(func() bool { // The task's work is done, cancelled or not.
		return !slices.ContainsFunc(processes, func(p *process) bool { return !p.gone }) || len(t.tasks) > 1 || t.reached(limit)
	})
	for _, p := range processes {
		if !p.gone {
			t.say(p.slot, "pid %d is still %s", p.root.PID, p.Phase)
		}
	}
}

// say tells the operator about a slot, or about the app if that is nil.
func (t *task) say(about *slot, format string, args ...any) {
	t.report(about, false, fmt.Sprintf(format, args...))
}

// announce also writes to the app's log.
func (t *task) announce(format string, args ...any) {
	t.noteOfApp(format, args...)
	t.say(nil, format, args...)
}

func (t *task) report(about *slot, warning bool, message string) {
	line := ipc.Progress{App: t.name, Warning: warning, Message: message}
	if about != nil {
		line.Instance = new(about.Index)
	}
	t.emit(nil, ipc.Event{Type: ipc.EventStep, Instance: line.Instance, Message: message})
	t.progress(line)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func list[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ", ")
}
