package rollout

import (
	"errors"
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// Deploy carries out a request.
func (r *Runner) Deploy(q Request) error {
	defer r.app.EndFirstStart()
	named, whole := q.Target.among(r.app.Slots)
	same := r.again(named)
	same.acceptPorts = q.AcceptPorts
	isJob, onlyStarts := r.app.Revision().IsJob(), q.Verb == ipc.Start && !q.changes()
	switch {
	case len(named) == 0:
		return fmt.Errorf("it no longer has the id %s; `gpm ls` lists its instances", events.Join(q.Target.IDs))
	case !whole && (q.changes() || len(q.Guard) > 0 || q.Verb == ipc.Rollback):
		return ErrSettingsOfInstance
	case isJob && q.Verb != ipc.Start && !q.changes() && q.Cause != Named && named.Halted():
		r.app.Tell(events.ToOperator("stays stopped; `gpm start %s` schedules it again", shell.Quote(r.app.Name())))
	case isJob && onlyStarts && !r.app.NextRun.IsZero():
		r.app.Tell(events.ToOperator("already scheduled"))
	case onlyStarts && (same.serves() || r.app.Resting() || !whole):
		return same.startMissing()
	case !whole && q.Verb == ipc.Restart: // Its siblings keep their revision, so it does too.
		return same.run(restart)
	case !whole:
		return same.run(renew)
	case q.Cause == Grouped && q.Revision == 0 && r.app.LastReload == model.LeftAlone && !r.app.Mixed():
		r.app.SetLastReload(model.Changed)
		r.app.Tell(events.ToOperator("left alone, as it was by the last reload"))
	case q.Verb == ipc.Rollback:
		return r.rollBack(&q, model.RolledBack)
	default:
		return r.attempt(&q)
	}
	return nil
}

// startMissing starts the current revision where no instance is online.
func (r *rollout) startMissing() error {
	if !r.slots.Any(isMissing) {
		r.app.Tell(events.ToOperator("already online"))
		return nil
	}
	return r.run(complete)
}

func isMissing(s *model.Slot) bool { return !s.Serves() }

// attempt deploys a revision to the whole app, and keeps the history of that.
func (r *Runner) attempt(q *Request) error {
	next, err := r.choose(q)
	if err != nil {
		return err
	}
	spec := next.Spec
	if err := spec.Apply(q.Guard); err != nil {
		return err
	} else if err := r.checkCanary(q, &spec); err != nil {
		return err
	} else if q.OnlyChanged && q.Cause != Added && r.hasDeployed(next) {
		r.app.SetLastReload(model.LeftAlone)
		r.app.Tell(events.ToOperator("skipped, as its release and settings are the same"))
		return nil
	}
	cause := string(q.Verb)
	if q.Cause == Watched {
		cause = r.app.Unread
	}
	withdraw := r.app.Attempt(next, cause)
	if q.byOperator() {
		if err := r.save(); err != nil && r.task.Cancelled() == nil {
			withdraw()
			if q.Cause == Added {
				r.app.Delete()
			}
			return err
		}
	}
	all := r.again(nil)
	all.next, all.acceptPorts, all.err = next, q.AcceptPorts, r.task.Cancelled()
	if q.byOperator() && (q.Verb == ipc.Reload || q.Verb == ipc.Start) {
		all.rules = model.GuardOf(&spec)
	}
	all.count = countFor(r.app, next, q.setsCount())
	r.app.Grow(all.count)
	err = all.deploy(q)
	r.noteWrittenFiles(all.next)
	r.app.Conclude(err, q.Cause == Added)
	if err == nil && q.setsCount() {
		r.app.SetCountSource(model.CountFromSpec)
	}
	if err != nil && q.Verb == ipc.Reload && q.byOperator() {
		r.app.SetLastReload(model.LeftAlone)
	}
	if q.byOperator() && r.task.Cancelled() == nil {
		r.mentionStaleRelease(q, next, err)
	}
	if err == nil && q.byOperator() {
		return all.checkReachable()
	}
	return err
}

// checkReachable fails a command whose revision stays, as there is no better one, but which some clients do not reach.
func (r *rollout) checkReachable() error {
	p := r.newcomers.First(func(p *model.Process) bool { return p.Serving() && p.Unreachable != "" })
	if p == nil {
		return nil
	}
	message := fmt.Sprintf("revision %d runs, but %s", p.Number, p.Unreachable)
	return &ipc.Error{App: r.app.Name(), Message: message, Outcome: r.app.Outcome()}
}

// checkCanary refuses the flags that would not do what they say.
func (r *Runner) checkCanary(q *Request, spec *ipc.Spec) error {
	var given ipc.Spec
	_ = given.Apply(q.Guard) // They have been applied to spec.
	switch held := len(spec.Canary) > 0 && spec.CanaryTime == 0; {
	case held && r.transaction != nil:
		return errors.New("--atomic cannot wait for `gpm promote`; give --canary-time")
	case held && q.WaitDrained && q.Verb == ipc.Reload:
		return errors.New("the old instances stay until `gpm promote`; give that --wait-drained, or give --canary-time")
	case given.CanaryTime > 0 && len(spec.Canary) == 0:
		return errors.New("--canary-time guards nothing without a share; add --canary 10%")
	case len(spec.Canary) > 0 && !held && time.Duration(spec.CanaryTime) < 100*time.Millisecond:
		return errors.New("canary_time is under 100ms; a bare number is in milliseconds, so write 6s for seconds")
	}
	return nil
}

// hasDeployed reports whether the app runs what a revision would, in every instance.
func (r *Runner) hasDeployed(next *revision.Revision) bool {
	current := r.app.Revision()
	idle := func(s *model.Slot) bool { return !s.Serves() && !s.Succeeded(current) }
	runs := r.app.Resting() || !r.app.NextRun.IsZero() || !r.app.Slots.Any(idle)
	return len(current.Changes(next)) == 0 && !r.app.Mixed() && runs
}

// resume takes up the canary of an earlier daemon.
func (r *Runner) resume() error {
	guard := r.app.Trial
	all := r.again(r.app.Slots[:guard.Count].Unhalted())
	all.next, all.count, all.rules, all.acceptPorts = r.app.Incoming(), guard.Count, guard.Guard, guard.AcceptPorts
	all.newcomers = r.app.Processes.Where(func(p *model.Process) bool { return p.OnTrial && p.Number == guard.Revision })
	err := all.run(reload)
	r.app.Conclude(err, false)
	return err
}

func (r *rollout) deploy(q *Request) error {
	if r.err != nil {
		return r.abandon()
	}
	r.explain(q)
	if q.declares() && !r.next.Spec.Autostart && !r.app.Slots.Wanted() {
		done := "updated"
		if q.Cause == Added {
			done = "added"
		}
		r.app.Tell(events.ToOperator("%s, and not started (autostart is off)", done))
		r.commit()
		return nil
	}
	if q.Cause == Grouped && !r.next.IsJob() && !r.serves() && r.app.Slots[0].RunsOnce(r.next) {
		const notRun = "back at revision %d, which is not run: what a one-off job has done stays done"
		r.app.Tell(events.ToOperator(notRun, r.next.Number))
		r.commit()
		return nil
	}
	if q.byOperator() {
		r.app.TakeCharge()
	}
	r.try(func() error { return r.runner.host.Watch(r.next) })
	if r.next.Spec.Build != "" && q.Verb != ipc.Rollback {
		r.try(r.build)
	}
	switch {
	case r.err != nil:
		return r.abandonUnbuilt()
	case r.next.IsJob():
		return r.schedule(q.Verb == ipc.Restart && q.Cause == Named)
	}
	r.app.Tell(r.headline(q.Verb))
	r.slots = r.app.Slots[:r.count].Unhalted()
	return r.run(q.script())
}

func (r *rollout) build() error {
	built, err := r.runner.host.Build(r.next)
	if err == nil {
		r.app.ReplaceRevision(r.next, built)
		r.next = built
	}
	return err
}

func (r *rollout) abandonUnbuilt() error {
	if r.runner.task.Cancelled() == nil && r.app.GiveUp() && !r.app.Proven {
		r.commit() // Nothing better is known, so the next save builds this one.
	}
	return r.abandon()
}

// schedule deploys a job, which starts nothing unless it is to run at once.
func (r *rollout) schedule(atOnce bool) error {
	r.commit()
	r.err = r.runner.awaitGone(r.app.Schedule(atOnce))
	if r.try(r.runner.host.ClosePorts); r.err != nil {
		return r.err
	}
	if atOnce {
		r.app.Tell(events.ToOperator("running now"))
	}
	r.app.Tell(events.ToBoth("scheduled; the next run is at %s", r.app.NextRun.Format("2006-01-02 15:04:05 MST")))
	return nil
}
