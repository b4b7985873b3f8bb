package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout/judge"
)

// A barrier waits this long for a process to hand in its counts. A newcomer that misses the longer wait is stuck.
const barrier, longestSilence = 200 * time.Millisecond, 3 * time.Second

// observe has the requests of old and new go to a judge from now on.
func (r *rollout) observe() {
	r.judge = &judge.Judge{Sticky: r.app.Revision().Spec.Balance == ipc.Sticky, WarmUp: longestWarmUp}
	if span := time.Duration(cmp.Or(r.rules.StepTime, r.rules.Probation)); span > 0 {
		r.judge.WarmUp = min(span/2, longestWarmUp)
	}
	r.runner.host.Observe(r.judge, r.next.Number)
}

func (r *rollout) stopObserving() {
	if r.judge != nil {
		r.runner.host.Observe(nil, 0)
	}
}

func (r *rollout) tally(of processes, patience time.Duration) (allHeard bool) {
	r.try(func() (err error) {
		allHeard, err = r.runner.host.Tally(of.Where((*model.Process).Serving), patience)
		return err
	})
	return allHeard
}

func isUnhealthy(p *model.Process) bool { return p.Unhealthy }

// troubled reports whether a trial has a reason to end.
func (r *rollout) troubled() bool {
	guard := r.app.Trial
	return guard != nil && r.judge != nil && (guard.Decision == ipc.Abort || r.runner.transactionFailure() != nil ||
		r.newcomers.Any(isUnhealthy) || r.judge.Fault() != judge.None)
}

// examine ends the trial, unless the old side's latest counts clear the newcomers.
func (r *rollout) examine() {
	switch sick := r.newcomers.First(isUnhealthy); {
	case r.app.Trial.Decision == ipc.Abort:
		r.err = errors.New("ended by `gpm abort`")
	case r.runner.transactionFailure() != nil:
		r.err = r.runner.transactionFailure()
	case sick != nil:
		r.err, r.rejected = fmt.Errorf("instance %d is unhealthy: %s", sick.Index, sick.Sickness), true
	default:
		r.tally(r.app.Processes, barrier)
		r.rejectFor(r.judge.Fault())
	}
}

func (r *rollout) rejectFor(fault judge.Fault) {
	if r.err == nil && fault != judge.None {
		r.err, r.rejected = errors.New(r.judge.Explain(fault)), true
	}
}

// conclude ends a part of the trial whose time is up, and says no more than it has shown.
func (r *rollout) conclude() {
	onProbation, part := r.app.Trial.InLastStep(), "on probation"
	if !onProbation {
		part = fmt.Sprintf("at %d%%", r.app.Trial.Share())
	}
	r.tally(r.app.Processes.Where(func(p *model.Process) bool { return !p.OnTrial }), barrier)
	if heard := r.tally(r.newcomers, longestSilence); r.err == nil && !heard {
		r.err, r.rejected = fmt.Errorf("its event loop has been blocked for %s", longestSilence), true
	}
	r.until(func() bool { return true })
	if r.rejectFor(r.judge.FinalFault()); r.err != nil {
		return
	}
	const weak = "it has stayed up and healthy %s, but that is all that is known: "
	switch old, fresh := r.judge.Counts(); {
	case r.app.Processes.Where((*model.Process).Serving).Any(unseen):
		r.app.Tell(events.Warning(weak+"gpm cannot see its requests", part))
	case fresh.Total() < judge.Enough || old.Total() < judge.Enough && !onProbation:
		r.app.Tell(events.Warning(weak+"there was too little traffic to judge (%s)", part, r.judge.Summary()))
	default:
		r.app.Tell(events.ToBoth("passed %s: %s", part, r.judge.Summary()))
	}
	r.app.Trial.NextStep()
}

// mentionJump follows a reload that has succeeded.
func (r *rollout) mentionJump() {
	const moment = 250 * time.Millisecond
	if old, _ := r.judge.Counts(); old.Total() > 0 {
		end := r.app.Clock.Now.Add(moment)
		if r.tally(r.newcomers, barrier); !r.judge.HasSeenEnough() {
			r.try(func() error { return r.runner.Await(func() bool { return r.app.Clock.Reached(end) }) })
			r.tally(r.newcomers, barrier)
		}
	}
	if r.judge.Jumped() {
		const jumped = "errors have jumped: %s; `gpm rollback %s` undoes this reload, and --canary guards the next"
		r.app.Tell(events.Warning(jumped, r.judge.Summary(), shell.Quote(r.app.Name())))
	}
}
