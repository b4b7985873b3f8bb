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

const (
	// tallyTimeout is how long a tally waits for a process to report its counts.
	tallyTimeout = 200 * time.Millisecond
	// longestSilence is the wait at the end of a step. A newcomer that does not report within that time is stuck.
	longestSilence = 3 * time.Second
)

// observe sends the request counts of the old and the new revision to a new judge.
func (r *rollout) observe() {
	r.judge = &judge.Judge{Sticky: r.app.Revision().Spec.Balance == ipc.Sticky, WarmUp: longestWarmUp}
	if span := time.Duration(cmp.Or(r.guard.StepTime, r.guard.Probation)); span > 0 {
		r.judge.WarmUp = min(span/2, longestWarmUp)
	}
	r.runner.machine.Observe(r.judge, r.next.Number)
}

func (r *rollout) stopObserving() {
	if r.judge != nil {
		r.runner.machine.Observe(nil, 0)
	}
}

// tally collects the latest counts of the processes that serve, and reports whether all of them answered in time.
func (r *rollout) tally(of processes, timeout time.Duration) (allHeard bool) {
	r.try(func() (err error) {
		allHeard, err = r.runner.machine.Tally(of.Where((*model.Process).Serving), timeout)
		return err
	})
	return allHeard
}

func isUnhealthy(p *model.Process) bool { return p.Unhealthy }

// hasTrouble reports whether there is a trial, and a reason to end that trial early.
func (r *rollout) hasTrouble() bool {
	trial := r.app.Trial
	return trial != nil && r.judge != nil && (trial.Decision == ipc.Abort || r.runner.transactionFailure() != nil ||
		r.newcomers.Any(isUnhealthy) || r.judge.Fault() != judge.None)
}

// examineTrouble fails the rollout for the reason that hasTrouble has found.
// If the reason is the judge's verdict, the latest counts are collected first, and those counts may clear the
// newcomers.
func (r *rollout) examineTrouble() {
	switch sick := r.newcomers.First(isUnhealthy); {
	case r.app.Trial.Decision == ipc.Abort:
		r.err = errors.New("ended by `gpm abort`")
	case r.runner.transactionFailure() != nil:
		r.err = r.runner.transactionFailure()
	case sick != nil:
		r.err = fmt.Errorf("instance %d is unhealthy: %s", sick.Index, sick.Sickness)
		r.rejected = true
	default:
		r.tally(r.app.Processes, tallyTimeout)
		r.rejectFor(r.judge.Fault())
	}
}

func (r *rollout) rejectFor(fault judge.Fault) {
	if r.err == nil && fault != judge.None {
		r.err = errors.New(r.judge.Explain(fault))
		r.rejected = true
	}
}

// judgeStep gives the verdict on a step whose time is up. It warns if there was too little evidence to judge.
func (r *rollout) judgeStep() {
	onProbation := r.app.Trial.InLastStep()
	part := "on probation"
	if !onProbation {
		part = fmt.Sprintf("at %d%%", r.app.Trial.Share())
	}
	r.tally(r.app.Processes.Where(func(p *model.Process) bool { return !p.OnTrial }), tallyTimeout)
	if heard := r.tally(r.newcomers, longestSilence); r.err == nil && !heard {
		r.err = fmt.Errorf("its event loop has been blocked for %s", longestSilence)
		r.rejected = true
	}
	r.checkNewcomers()
	r.rejectFor(r.judge.FinalFault())
	if r.err != nil {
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

// warnOfMoreErrors warns, after a successful reload, if the new revision fails clearly more requests than the old.
func (r *rollout) warnOfMoreErrors() {
	const moment = 250 * time.Millisecond
	if old, _ := r.judge.Counts(); old.Total() > 0 {
		end := r.app.Clock.Now.Add(moment)
		r.tally(r.newcomers, tallyTimeout)
		if !r.judge.HasSeenEnough() {
			r.try(func() error { return r.runner.Await(func() bool { return r.app.Clock.Reached(end) }) })
			r.tally(r.newcomers, tallyTimeout)
		}
	}
	if r.judge.Jumped() {
		const jumped = "errors have jumped: %s; `gpm rollback %s` undoes this reload, and --canary guards the next"
		r.app.Tell(events.Warning(jumped, r.judge.Summary(), shell.Quote(r.app.Name())))
	}
}
