package rollout

import (
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout/task"
)

// Runner carries out one command.
type Runner struct {
	app       *model.App
	host      Host
	task      *task.Task
	queue     *task.Queue
	rolledOut bool
	// hold answers the callers so far, and has the scheduler refuse other commands until an operator decides.
	hold func()
	// watchTrial has the scheduler call a function in each pass, until it is called with nil.
	watchTrial func(advance func())

	transaction Transaction
	voted       bool
}

// Await returns when the condition holds, or with an error if the command is interrupted.
func (r *Runner) Await(condition func() bool) error { return r.task.Await(condition) }

// WithStopOptions has a script stop processes by these settings, over their own.
func WithStopOptions(settings ipc.Settings, script Script) Script {
	return func(r *Runner) error {
		r.app.SetStopOptions(settings)
		defer r.app.SetStopOptions(nil)
		return script(r)
	}
}

// save comes before a change has any effect, so that a full disk refuses it.
func (r *Runner) save() error {
	r.app.Touch()
	err := r.host.Save()
	if err != nil && r.task.Cancelled() == nil {
		return fmt.Errorf("nothing has changed, as it could not be saved: %w", err)
	}
	return err
}

// awaitGone waits for the whole tree of each process.
func (r *Runner) awaitGone(leaving processes) error {
	stuck := func(p *model.Process) bool { return !p.Gone() && p.StuckPID != 0 }
	going := func(p *model.Process) bool { return !p.Gone() && p.StuckPID == 0 }
	err := r.Await(func() bool { return !leaving.Any(going) })
	if p := leaving.First(stuck); err == nil && p != nil {
		const unkillable = "pid %d outlasts SIGKILL: " +
			"it belongs to another user, or waits in the kernel; end it yourself"
		return fmt.Errorf(unkillable, p.StuckPID)
	}
	return err
}

// lingerFor waits a moment for processes on their way out, so that a command mostly leaves a settled list.
func (r *Runner) lingerFor(leaving processes) {
	if r.task.Background {
		return
	}
	limit := r.app.Clock.Now.Add(time.Second)
	remains := func(p *model.Process) bool { return !p.Gone() }
	_ = r.Await(func() bool { // The work is done, cancelled or not.
		return !leaving.Any(remains) || r.queue.Len() > 1 || r.app.Clock.Reached(limit)
	})
	for _, p := range leaving.Where(remains) {
		r.app.Tell(events.ToOperator("pid %d is still %s", p.Root.PID, p.Status()).About(p.Index))
	}
}

// awaitOneTry leaves wanted slots to the restart policy, until each is served or has failed once.
func (r *Runner) awaitOneTry(wanted slots) error {
	return r.Await(func() bool { return !wanted.Any((*model.Slot).Trying) })
}
