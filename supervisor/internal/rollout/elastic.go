package rollout

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/autoscale"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/readiness"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/words"
)

// growthPause is the least wait after a further instance has failed to start.
const growthPause = 5 * time.Second

// elastic has the count follow the load.
type elastic struct {
	policy  autoscale.Policy
	growth  backoff
	decided autoscale.Decision // until the next step
}

// steady reports whether the count may change now: no command runs, and every instance is online.
func (s *Scheduler) steady() bool {
	unsettled := func(s *model.Slot) bool { return !s.Serves() || !s.Server().Online() }
	return !s.app.Deleted() && s.app.Revision().Ranged() && s.Idle() && !s.app.Paused && !s.app.Slots.Any(unsettled)
}

// Curious reports whether the app's load is of interest now, and which parts of it.
func (s *Scheduler) Curious() (autoscale.Needs, bool) {
	if !s.steady() {
		return autoscale.Needs{}, false
	}
	return s.elastic.policy.Needs(s.app.Revision().Range(), s.app.Count), true
}

// Weigh takes a load, which was measured while the app was Curious. A Step must follow.
func (s *Scheduler) Weigh(load autoscale.Load) {
	if s.steady() {
		s.elastic.decided = s.elastic.policy.Weigh(s.app.Clock.Now, s.app.Revision().Range(), s.app.Count, load)
	}
}

// resize returns nil unless the count is to change.
func (s *Scheduler) resize() Script {
	e, a := &s.elastic, s.app
	decided := e.decided
	switch e.decided = (autoscale.Decision{}); {
	case !s.steady():
		e.policy.Hold()
		return nil
	case decided.Reason == "", decided.Count > a.Count && !a.Clock.Reached(e.growth.next):
		return nil
	case decided.Count == a.Count:
		stays := words.Plural(a.Count, "instance")
		a.Tell(events.Record(ipc.EventSaturated, "staying at %s: %s", stays, decided.Reason))
		return nil
	}
	e.policy.Hold()
	return func(r *Runner) error {
		if decided.Count == 0 {
			a.Doze(decided.Reason)
			return nil
		}
		err := r.resize(decided.Count, decided.Reason)
		if err == nil {
			e.growth = backoff{}
		} else if r.task.Cancelled() == nil {
			e.growth.wait(a, growthPause, true)
		}
		return err
	}
}

// countFor is the count with which a revision deploys. Within a range, the instances that serve stay.
func countFor(a *model.App, next *revision.Revision, setsCount bool) int {
	switch {
	case next.Ranged() && a.Slots.Any((*model.Slot).Serves):
		return min(max(a.Count, next.Count), next.Most)
	case a.Scaled && !setsCount && !next.IsJob() && !next.Ranged():
		return a.Count
	}
	return next.Count
}

// checkRange refuses an operator's count that the load could not keep.
func checkRange(a *model.App, count int) error {
	if r := a.Revision(); r.Ranged() && (count < r.Count || count > r.Most) {
		const outside = "its count follows the load, from %d to %d; give a number or another range with `gpm reload %s -i`"
		return fmt.Errorf(outside, r.Range().Least, r.Most, shell.Quote(a.Name()))
	}
	return nil
}

// whileAsleep tries a revision as any reload does, and a client that comes meanwhile wakes the old one.
func whileAsleep(r *rollout, proof time.Duration) {
	held := r.app.Slots[0].Served.Addresses
	r.expect(readiness.All)
	newcomers := r.launch(r.slots)
	r.prove(newcomers, proof)
	r.check(newcomers)
	undisturbed := r.app.Asleep()
	r.promote(newcomers)
	r.sleepsOn = undisturbed && r.next.MaySleep() && slices.Equal(held, r.app.Slots[0].Served.Addresses)
}

// rouse returns when an app that was asleep serves, or has failed to.
func (r *Runner) rouse(reason string) error {
	if !r.app.Resting() {
		return nil
	}
	r.app.Rouse(reason)
	return r.awaitOneTry(r.app.Slots[:1])
}

// sleepOn opens the ports of an app that was saved asleep, or else starts it.
func (r *Runner) sleepOn() (started slots) {
	err := r.host.HoldPorts(r.app.Revision(), r.app.Slots[0].Served.Addresses)
	if err == nil {
		r.app.Tell(events.Announce("sleeping until a client comes"))
		return nil
	}
	r.app.Rouse(err.Error())
	return r.app.Slots[:1]
}
