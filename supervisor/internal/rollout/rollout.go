package rollout

import (
	"cmp"
	"fmt"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout/judge"
)

type (
	slots     = model.Slots
	processes = model.Processes
)

// rollout is one run of a script.
type rollout struct {
	runner *Runner
	app    *model.App

	next *revision.Revision
	// launched is the revision of the newcomers. It is next, unless that revision's code has been overwritten.
	launched    *revision.Revision
	slots       slots
	count       int         // of the app's slots, if it succeeds
	cause       model.Cause // why the predecessors go
	acceptPorts bool        // wherever the newcomers listen
	unannounced bool        // it is no deploy to the readers of events
	rules       model.Guard

	judge               *judge.Judge // nil unless it is an operator's reload
	comparison          comparison
	rejected            bool
	demands             map[*model.Slot]model.Demand
	vacated             slots
	newcomers, replaced processes
	told                map[string]bool
	err                 error
}

// again is a rollout of the current revision.
func (r *Runner) again(slots slots) *rollout {
	return &rollout{
		runner: r, app: r.app, next: r.app.Revision(), slots: slots, count: r.app.Count, cause: model.Replaced,
		demands: map[*model.Slot]model.Demand{}, told: map[string]bool{},
	}
}

// run is what goes before and after every script.
func (r *rollout) run(steps script) error {
	r.runner.rolledOut = true
	defer r.stopObserving()
	r.try(r.certify)
	r.try(r.runner.host.Throttle)
	r.try(r.followCode)
	// This is the last wait before the script, which so plans on the state as it is.
	r.try(func() error { return r.runner.host.Inspect(r.app.Processes.Where((*model.Process).Online)) })
	r.try(func() error { return r.app.Begin(r.next) })
	proven := r.app.Proven
	if r.err == nil && !proven { // There is nothing to fall back on.
		r.commit()
	}
	steps(r)
	if r.err == nil && r.next.MayRunOnce() && r.runner.host.IsDependency() {
		if r.try(r.runner.AwaitOneOff); r.err != nil && !proven {
			r.app.Disprove()
		}
	}
	if r.err != nil {
		return r.abandon()
	}
	r.commit()
	r.app.End(r.next)
	r.announce(events.Event(ipc.Event{Type: ipc.EventDeployed, Revision: r.launched.Number}))
	if r.runner.lingerFor(r.replaced); r.judge != nil {
		r.mentionJump()
	}
	return nil
}

// followCode finds out what the newcomers will run. A deploy has just read its code.
func (r *rollout) followCode() (err error) {
	r.launched = r.next
	if r.isDeploy() || r.next.Code == (ipc.Code{}) {
		return nil
	}
	code, err := r.runner.host.ReadCode(r.next)
	if err != nil {
		return err
	}
	r.launched, err = r.app.Runnable(code)
	r.next = r.app.Revision()
	return err
}

// isDeploy reports whether the rollout is the attempt that the history has under way.
func (r *rollout) isDeploy() bool {
	last := r.app.History.Last()
	return last.Outcome == ipc.Underway && last.Revision == r.next.Number
}

func (r *rollout) try(step func() error) {
	if r.err == nil {
		r.err = step()
	}
}

func (r *rollout) announce(outcome events.Notice) {
	if !r.unannounced {
		r.app.Tell(outcome)
	}
}

func (r *rollout) commit() { r.replaced = append(r.replaced, r.app.Commit(r.next, r.count)...) }

// abandon discards the newcomers that are on trial, lets the current revision fill the gaps, and says what runs then.
func (r *rollout) abandon() error {
	name := shell.Quote(r.app.Name())
	failure := *events.Failure(r.app.Name(), r.err)
	number := cmp.Or(r.launched, r.next).Number
	notice := events.LoggedEvent(ipc.EventDeployFailed, "revision %d failed: %s", number, failure.Message)
	notice.Revision, notice.Output = number, failure.Output
	r.announce(notice)
	discarded := r.app.End(r.next)
	if r.runner.task.Cancelled() != nil {
		return &failure
	}
	if r.app.Proven {
		r.fallBack()
		r.doubtFiles()
		r.mentionOverwritten()
	}
	r.runner.lingerFor(discarded)
	if failure.Outcome = r.app.Outcome(); r.app.Mixed() {
		failure.Outcome += fmt.Sprintf("; `gpm rollback %s` returns all to revision %d", name, r.app.Current)
	} else if !r.app.Proven && r.app.Slots.Wanted() {
		failure.Outcome += fmt.Sprintf("; it keeps trying until `gpm stop %s`", name)
	}
	return &failure
}

// fallBack waits until the current revision has had one try in each slot that the rollout has left empty.
func (r *rollout) fallBack() {
	empty := r.vacated.Where(func(s *model.Slot) bool {
		return s.Index < r.app.Count && !s.Occupied() && !s.RunsOnce(r.app.Revision())
	})
	for _, s := range empty {
		s.Want()
	}
	if len(empty) > 0 {
		r.mentionFallback()
	}
	_ = r.runner.awaitOneTry(empty) // Cancelled or not, the outcome is reported as it stands.
}
