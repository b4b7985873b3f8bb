package rollout

import (
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout/autoscale"
)

// growthPause is the least wait after a further instance has failed to start.
const growthPause = 5 * time.Second

// autoscaler makes an app's count follow its load.
type autoscaler struct {
	policy autoscale.Policy
	// revision is the number of the revision whose load the policy has measured.
	revision int
	growth   backoff
	// change is what the next step adds to the count: 1, -1 or 0.
	change int
	// reason explains the change. If change is 0, reason says why a saturated app cannot grow.
	reason string
}

// mayAutoscale reports whether the count may change now: no command is at work, and every wanted instance is online.
func (s *Scheduler) mayAutoscale() bool {
	unsettled := func(s *model.Slot) bool { return s.Wanted && (!s.Serves() || !s.Server().Online()) }
	a := s.app
	return a.Revision().Ranged() && s.hasRoom() && keepsCount(a) && !a.Paused &&
		a.Slots.Wanted() && !a.Slots.Any(unsettled)
}

// keepsCount reports whether the app has no trial, or would keep its count and stay autoscaled after the trial.
func keepsCount(a *model.App) bool {
	return a.Trial == nil || a.Incoming().Ranged() && a.Trial.Count == a.Count
}

// runningRange returns the allowed range for the number of running instances, and that number now.
// Stopped instances use up places in the app's range.
func (s *Scheduler) runningRange() (r autoscale.Range, running int) {
	r = rangeOf(s.app.Revision())
	running = len(s.app.Slots.Where(func(s *model.Slot) bool { return s.Wanted }))
	if s.app.Trial != nil { // The count must suit both revisions, and a trial needs an instance.
		next := s.app.Incoming()
		r.Least, r.Most = max(r.Least, next.Count), min(r.Most, next.Most)
	}
	if stopped := s.app.Count - running; stopped > 0 {
		r.Least, r.Most = max(r.Least-stopped, 1), r.Most-stopped
	}
	// An instance that is stopped now might not be able to start again.
	if s.app.FilesInDoubt() || lastSharesSocketFile(s.app.Slots) {
		r.Least = running
	}
	return r, running
}

// lastSharesSocketFile reports whether the last instance has bound the same socket file as another instance.
// Stopping the last instance would remove that file.
func lastSharesSocketFile(all model.Slots) bool {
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

// WantsLoad reports whether the app's load should be measured now, and which costly parts of the load are needed.
func (s *Scheduler) WantsLoad() (autoscale.Needs, bool) {
	if !s.mayAutoscale() {
		return autoscale.Needs{}, false
	}
	return s.autoscaler.policy.Needs(s.runningRange()), true
}

// TakeLoad decides on a load that was measured while WantsLoad reported true. The next Step acts on the decision.
func (s *Scheduler) TakeLoad(load autoscale.Load) {
	scaler := &s.autoscaler
	if !s.mayAutoscale() {
		return
	}
	if scaler.revision != s.app.Current {
		*scaler = autoscaler{revision: s.app.Current}
	}
	r, running := s.runningRange()
	decided := scaler.policy.TakeLoad(s.app.Clock.Now, r, running, load)
	scaler.change = decided.Count - running
	scaler.reason = decided.Reason
}

// autoscale acts on the last decision. It removes an instance at once, or returns the script that adds an instance.
func (s *Scheduler) autoscale() Script {
	scaler := &s.autoscaler
	a := s.app
	change, reason := scaler.change, scaler.reason
	scaler.change = 0
	scaler.reason = ""
	switch {
	case !s.mayAutoscale():
		scaler.policy.Hold()
	case change < 0:
		tellScaled(a, a.Count-1, reason)
		a.Shed()
		scaler.policy.Hold()
	case change > 0 && a.Clock.Reached(scaler.growth.next):
		scaler.policy.Hold()
		return func(r *Runner) error { return scaler.grow(r, reason) }
	case change == 0 && reason != "":
		tellSaturated(a, reason)
	}
	return nil
}

func (scaler *autoscaler) grow(r *Runner, reason string) error {
	tellScaled(r.app, r.app.Count+1, reason)
	more := r.rolloutToNewSlots(r.app.Count + 1)
	more.unannounced = true
	err := more.run(start)
	if err == nil {
		scaler.growth = backoff{}
	} else if r.task.Cancelled() == nil {
		tellSaturated(r.app, reason+", but a further one has failed: "+events.Failure(r.app.Name(), err).Message)
		scaler.growth.wait(r.app, growthPause, true)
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

// countFor returns the count that a revision is deployed with.
// An autoscaled app keeps its present count, as far as the new range allows.
func countFor(a *model.App, next *revision.Revision, setsCount bool) int {
	switch {
	case next.Ranged() && a.Slots.Any((*model.Slot).Serves):
		return min(max(a.Count, next.Count), next.Most)
	case a.CountSource == model.CountFromScale && !setsCount && !next.IsJob() && !next.Ranged():
		return a.Count
	}
	return next.Count
}

// rangeOf returns the range of an autoscaled revision.
func rangeOf(r *revision.Revision) autoscale.Range {
	return autoscale.Range{Least: *r.Spec.MinInstances, Most: r.Most, Patience: time.Duration(r.Spec.ScaleDownWait())}
}
