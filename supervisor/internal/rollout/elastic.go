package rollout

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout/autoscale"
)

// growthPause is the least wait after a further instance has failed to start.
const growthPause = 5 * time.Second

// elastic has the count follow the load.
type elastic struct {
	policy   autoscale.Policy
	revision int // that the policy has learned about
	growth   backoff
	change   int    // to make at the next step: 1, -1 or 0
	reason   string // for that, or for having none
}

// steady reports whether the count may change now: no command is at work, and every instance that is wanted is online.
func (s *Scheduler) steady() bool {
	unsettled := func(s *model.Slot) bool { return s.Wanted && (!s.Serves() || !s.Server().Online()) }
	a := s.app
	return a.Revision().Ranged() && s.hasRoom() && keepsCount(a) && !a.Paused && a.Slots.Wanted() && !a.Slots.Any(unsettled)
}

// keepsCount reports whether the app would keep its count if its trial passed, or has no trial.
func keepsCount(a *model.App) bool {
	return a.Trial == nil || a.Incoming().Ranged() && a.Trial.Count == a.Count
}

// scope is the range for the instances that run. Those that are stopped keep their places in it.
func (s *Scheduler) scope() (r autoscale.Range, running int) {
	r, running = rangeOf(s.app.Revision()), len(s.app.Slots.Where(func(s *model.Slot) bool { return s.Wanted }))
	if s.app.Trial != nil { // The count must suit both revisions, and a trial needs an instance.
		next := s.app.Incoming()
		r.Least, r.Most = max(r.Least, next.Count), min(r.Most, next.Most)
	}
	if stopped := s.app.Count - running; stopped > 0 {
		r.Least, r.Most = max(r.Least-stopped, 1), r.Most-stopped
	}
	if s.app.FilesInDoubt() || takesFileAlong(s.app.Slots) { // What goes might not come back.
		r.Least = running
	}
	return r, running
}

// takesFileAlong reports whether the last instance has bound a sibling's socket file, which would go with it.
func takesFileAlong(all model.Slots) bool {
	serving := all.Where((*model.Slot).Serves)
	for _, sibling := range serving[:max(len(serving)-1, 0)] {
		for _, path := range serving[len(serving)-1].Server().OwnPaths {
			if slices.Contains(sibling.Server().OwnPaths, path) {
				return true
			}
		}
	}
	return false
}

// WantsLoad reports whether the app's load is of interest now, and which parts of it.
func (s *Scheduler) WantsLoad() (autoscale.Needs, bool) {
	if !s.steady() {
		return autoscale.Needs{}, false
	}
	return s.elastic.policy.Needs(s.scope()), true
}

// TakeLoad takes a load, which was measured while the app was WantsLoad. A Step must follow.
func (s *Scheduler) TakeLoad(load autoscale.Load) {
	e := &s.elastic
	if !s.steady() {
		return
	} else if e.revision != s.app.Current {
		*e = elastic{revision: s.app.Current}
	}
	r, running := s.scope()
	decided := e.policy.TakeLoad(s.app.Clock.Now, r, running, load)
	e.change, e.reason = decided.Count-running, decided.Reason
}

// resize returns the script for a further instance, if one is to start.
func (s *Scheduler) resize() Script {
	e, a := &s.elastic, s.app
	change, reason := e.change, e.reason
	switch e.change, e.reason = 0, ""; {
	case !s.steady():
		e.policy.Hold()
	case change < 0:
		tellScaled(a, a.Count-1, reason)
		a.Shed()
		e.policy.Hold()
	case change > 0 && a.Clock.Reached(e.growth.next):
		e.policy.Hold()
		return func(r *Runner) error { return e.grow(r, reason) }
	case change == 0 && reason != "":
		tellSaturated(a, reason)
	}
	return nil
}

func (e *elastic) grow(r *Runner, reason string) error {
	tellScaled(r.app, r.app.Count+1, reason)
	more := r.growing(r.app.Count + 1)
	more.unannounced = true
	err := more.run(start)
	if err == nil {
		e.growth = backoff{}
	} else if r.task.Cancelled() == nil {
		tellSaturated(r.app, reason+", but a further one has failed: "+events.Failure(r.app.Name(), err).Message)
		e.growth.wait(r.app, growthPause, true)
	}
	return err
}

func tellScaled(a *model.App, count int, reason string) {
	change := scaling(a.Count, count)
	if count == 0 {
		change = "sleeping"
	}
	a.Tell(events.LoggedEvent(ipc.EventScaled, "%s: %s", change, reason))
}

func tellSaturated(a *model.App, reason string) {
	a.Tell(events.LoggedEvent(ipc.EventSaturated, "staying at %s: %s", events.Plural(a.Count, "instance"), reason))
}

// countFor is the count with which a revision deploys. Within a range, the instances that serve stay.
func countFor(a *model.App, next *revision.Revision, setsCount bool) int {
	switch {
	case next.Ranged() && a.Slots.Any((*model.Slot).Serves):
		return min(max(a.Count, next.Count), next.Most)
	case a.CountSource == model.CountFromScale && !setsCount && !next.IsJob() && !next.Ranged():
		return a.Count
	}
	return next.Count
}

// scaleWithin refuses an operator's count that the load could not keep.
func (r *Runner) scaleWithin(count int) error {
	if current := r.app.Revision(); count < current.Count || count > current.Most {
		const outside = "its count follows the load, from %d to %d; give a number or another range with `gpm reload %s -i`"
		return fmt.Errorf(outside, rangeOf(current).Least, current.Most, shell.Quote(r.app.Name()))
	} else if err := r.save(); err != nil {
		return err
	} else if err := r.wake("an operator scales it"); err != nil {
		return err
	}
	r.app.Tell(events.ToOperator("its count goes on following the load; a number in -i fixes it"))
	if count != r.app.Count {
		tellScaled(r.app, count, "an operator has asked for it")
	}
	return r.resize(count)
}

// wake returns when an app that was asleep serves, or has failed to.
func (r *Runner) wake(reason string) error {
	if !r.app.Resting() {
		return nil
	}
	r.app.Wake(reason)
	return r.awaitOneTry(r.app.Slots[:1])
}

// sleepOn is for an app that was saved asleep. It returns its slot if that has to start after all.
func (r *Runner) sleepOn() (started slots) {
	if err := r.host.OpenPorts(r.app.Revision()); err != nil {
		r.app.Wake(err.Error())
	}
	if !r.app.Asleep() {
		return r.app.Slots[:1]
	}
	r.app.Tell(events.ToBoth("sleeping until a client comes"))
	return nil
}

// doubtFiles follows a failed deploy in place. A wake would run the same files, so it shows now how that goes.
func (r *rollout) doubtFiles() {
	if !r.app.Revision().Ranged() || !r.app.RunsFilesOf(r.next.Number, r.next.Folder()) {
		return
	}
	const stays = "a new instance would run the same files, so it neither shrinks nor sleeps until a reload succeeds"
	r.app.Tell(events.Warning(stays))
	_ = r.runner.wake("its reload has failed") // Cancelled or not, the outcome is reported as it stands.
}

// rangeOf is for a revision whose count follows the load.
func rangeOf(r *revision.Revision) autoscale.Range {
	return autoscale.Range{Least: *r.Spec.MinInstances, Most: r.Most, Patience: time.Duration(r.Spec.ScaleDownWait())}
}
