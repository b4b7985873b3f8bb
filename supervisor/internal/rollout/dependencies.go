package rollout

import (
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
)

// inspectInterval is how often a one-off job is looked at, in case it is a server after all.
const inspectInterval = 100 * time.Millisecond

// HoldBack is for an app whose dependency has failed.
// One that has never started is left as a stopped one, which no watch, schedule or reboot starts.
func (r *Runner) HoldBack(dependency *ipc.Error) error {
	if r.app.FirstStart == model.StartDue { // No command may be there to hear it.
		const held = "not started, because it depends on %s, which failed: %s"
		r.app.Tell(events.ToLog(held, dependency.App, dependency.Message))
		r.app.Halt(nil)
	}
	return fmt.Errorf("left as it was, because it depends on %s, which failed", dependency.App)
}

// SatisfyDependents returns when the apps that depend on this one may start:
// it is online, or as a one-off job has exited 0.
func (r *Runner) SatisfyDependents() (err error) {
	current := r.app.Revision()
	ready := func(s *model.Slot) bool { return s.Serves() || s.Succeeded(current) || r.app.Resting() }
	starting := r.app.Slots.Where((*model.Slot).Occupied)
	switch {
	case r.rolledOut || r.app.Slots.Any(ready) || r.app.HasRun():
	case len(starting) > 0 && !current.IsJob():
		if err = r.awaitOneTry(starting); err == nil && !r.app.Slots.Any(ready) {
			err = fmt.Errorf("it has not become ready; %s", r.logsHint())
		}
	case r.app.Proven && !current.IsJob() && !r.app.Slots[0].RunsOnce(current): // Nobody has asked for a new release.
		err = r.again(r.app.Slots).startMissing()
	default:
		err = r.Deploy(r.PlainStart())
	}
	if err != nil {
		return err
	}
	return r.AwaitOneOff()
}

// MentionNotRun is for a one-off job that an app depends on, and that a reload of that app leaves alone.
func (r *Runner) MentionNotRun(release string) error {
	const notRun = "this one-off job has not run for %s, and an app that depends on it is deployed without; " +
		"--with-deps runs it first"
	r.app.Tell(events.Warning(notRun, release))
	return nil
}

// AwaitOneOff returns when the app, if it is a one-off job, has exited. Only 0 is a success.
func (r *Runner) AwaitOneOff() error {
	atWork := (*model.Process).AtWork
	jobs := r.app.Processes.Where(atWork)
	if r.app.Revision().IsJob() || len(jobs) == 0 {
		return nil
	}
	err := r.host.Inspect(jobs)
	if jobs.Any(atWork) {
		r.app.Tell(events.ToOperator("waiting for it to exit, as other apps depend on it and it is a one-off job"))
	}
	for err == nil && jobs.Any(atWork) {
		again := r.app.Clock.Now.Add(inspectInterval)
		if err = r.Await(func() bool { return !jobs.Any(atWork) || r.app.Clock.Reached(again) }); err == nil {
			err = r.host.Inspect(jobs.Where(atWork))
		}
	}
	failed := jobs.First(func(p *model.Process) bool {
		return !p.Live() && (p.Exit == nil || p.Exit.Code != 0 || p.Cause != "")
	})
	if err != nil || failed == nil {
		return err
	}
	failure := &ipc.Error{App: r.app.Name(), Message: fmt.Sprintf("instance %d was %s", failed.Index, failed.Cause)}
	if failed.Failure != nil {
		failure.Message, failure.Output = failed.Failure.Message, failed.Failure.Output
	}
	failure.Message += "; " + r.logsHint()
	return failure
}

func (r *Runner) logsHint() string {
	return "`gpm logs " + shell.Quote(r.app.Name()) + "` shows its output"
}
