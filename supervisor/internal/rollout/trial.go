package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/model/readiness"
	"gpm/supervisor/internal/revision"
)

// These are the steps of a guarded reload.

const longestWarmUp = 3 * time.Second

// openTrial refuses what gpm cannot do for this app, and says what it cannot see.
func (r *rollout) openTrial() {
	if r.err != nil || r.app.Trial != nil {
		return
	}
	old := r.app.Processes.Where((*model.Process).Serving)
	switch {
	case !r.rules.Compares():
	case r.next.Proxy != r.app.Revision().Proxy:
		r.err = errors.New("traffic cannot be shared out while proxy changes; reload with --canary off --probation 0")
	case old.Any(func(p *model.Process) bool { return p.Unsteered }):
		r.err = errors.New("its instances share one socket, so gpm cannot give a canary its share or keep clients " +
			"from a standby; use a TCP port, or `--proxy unix:PATH`")
	case old.Any(unseen):
		r.app.Tell(events.Warning("%s, so only a crash or ill health can reject it, "+
			"and keep-alive clients stay where they are",
			whyUnseen(old.First(unseen))))
	}
	if r.err == nil {
		r.app.OpenTrial(model.Trial{
			Guard: r.rules, Revision: r.next.Number, Count: r.count, AcceptPorts: r.acceptPorts,
		})
	}
}

func unseen(p *model.Process) bool { return p.Observer() == revision.ByNobody }

func whyUnseen(p *model.Process) string {
	if p.Node != "" {
		return "an old instance runs an earlier release's preload, which counts no request until this reload is done"
	}
	return "gpm cannot see its requests (for an HTTP server that reads $PORT, `--proxy ADDRESS` changes that)"
}

// followTrial does the parts of a trial that take I/O: it starts newcomers, and collects their counts for a verdict.
// In between, the command is parked. Then each pass advances the trial, and gpm's upkeep of the app goes on.
func (r *rollout) followTrial() {
	if r.err != nil {
		return
	}
	trial := r.app.Trial
	if trial.Percent > 0 { // An earlier daemon has begun the trial.
		r.steer(trial.Percent)
	}
	r.runner.watchTrial(r.advanceTrial)
	defer r.runner.watchTrial(nil)
	for r.err == nil && trial.Stage != model.Passed {
		r.followCount()
		switch {
		case trial.Stage == model.Starting:
			r.beginStep()
		case trial.Stage == model.Judging:
			r.conclude()
		case len(r.withoutNewcomer(r.trialSlots())) > 0: // The load has added an instance.
			r.enlist(r.trialSlots())
		case r.newcomers.Any(isOverMemory):
			r.renewCanary(r.newcomers.First(isOverMemory))
		default:
			r.err = r.runner.task.Park(r.needsCommand)
			r.until(func() bool { return true })
		}
	}
}

// needsCommand reports whether the trial has work for its parked command.
func (r *rollout) needsCommand() bool {
	stage := r.app.Trial.Stage
	if stage == model.Judging || stage == model.Passed || r.troubled() || r.newcomers.Any((*model.Process).Failed) {
		return true
	}
	isResized := r.app.Trial.Count != r.count
	return r.runner.queue.HasRoomBeside() && (isResized || r.newcomers.Any(isOverMemory))
}

// followCount takes up what the load has made of the app's count meanwhile.
func (r *rollout) followCount() {
	count := r.app.Trial.Count
	r.newcomers = r.newcomers.Where(func(p *model.Process) bool { return p.Live() || p.Failure != nil })
	if count != r.count || slices.ContainsFunc(r.slots, r.isGone) {
		r.count, r.slots = count, r.app.Slots[:count].Unhalted()
		r.expect(readiness.All)
	}
}

func (r *rollout) isGone(s *model.Slot) bool { return !slices.Contains(r.app.Slots, s) }

// beginStep gives the newcomers the step's share, or ends a trial that has no step left.
func (r *rollout) beginStep() {
	trial := r.app.Trial
	hasProbation := trial.Probation > 0 && trial.Step == len(trial.Steps)
	if trial.InLastStep() && !hasProbation && r.runner.transaction == nil {
		trial.Enter(model.Passed)
		return
	}
	r.enlist(r.trialSlots())
	r.steer(trial.Share())
	r.try(r.runner.host.AwaitSteering)
	if r.err != nil {
		return
	}
	if trial.InLastStep() && !hasProbation {
		r.runner.vote()
		trial.Enter(model.Voting)
		return
	}
	r.announceStep()
	trial.EnterUntil(model.Watching, r.app.Clock.Now.Add(cmp.Or(trial.Span(), firstLook)))
	r.app.Clock.WakeAt(trial.Until)
}

func (r *rollout) announceStep() {
	trial := r.app.Trial
	share := fmt.Sprintf("revision %d has %d%% of the traffic", r.next.Number, trial.Percent)
	switch {
	case trial.InLastStep():
		standbys := r.app.Processes.Where(func(p *model.Process) bool { return p.Serving() && !p.OnTrial })
		r.app.Tell(events.ToBoth("revision %d is on probation for %s, with %s on standby; they keep their memory, "+
			"and their timers run", r.next.Number, trial.Span(), events.Plural(len(standbys), "old instance")))
	case trial.Span() > 0:
		r.app.Tell(events.ToBoth("%s for %s", share, trial.Span()))
	default:
		r.app.Tell(events.ToBoth("%s", share))
	}
}

// trialSlots are enough slots to carry the share of the present step.
func (r *rollout) trialSlots() slots { return r.slots[:(len(r.slots)*r.app.Trial.Share()+99)/100] }

// enlist gives each of the slots a newcomer that serves on trial. The first of all must pass its proof and its check.
func (r *rollout) enlist(wanted slots) {
	missing := r.withoutNewcomer(wanted)
	if r.err != nil || len(missing) == 0 {
		return
	}
	var newcomers processes
	if len(r.newcomers) == 0 {
		newcomers, missing = r.launch(missing[:1]), missing[1:]
		r.prove(newcomers, r.next.ProofTime())
		r.check(newcomers)
	}
	r.admitOnTrial(append(newcomers, r.launch(missing)...))
}

func (r *rollout) admitOnTrial(newcomers processes) {
	r.admit(newcomers)
	r.judge.Rewarm()
	r.tally(r.app.Processes, barrier) // After this, they have all heard how to count.
}

func isOverMemory(p *model.Process) bool { return p.Serving() && p.Excess > 0 }

// renewCanary replaces a newcomer that is over max_memory_restart, as a probation may last for hours.
func (r *rollout) renewCanary(large *model.Process) {
	tellOverMemory(r.app, large)
	successors := r.launch(r.slots.With([]int{large.ID}))
	r.admitOnTrial(successors)
	if r.err == nil {
		r.app.RenewCanary(large, model.OverMemory)
	}
}

func (r *rollout) withoutNewcomer(all slots) slots {
	return all.Where(func(s *model.Slot) bool {
		return !r.newcomers.Any(func(p *model.Process) bool { return p.ID == s.ID })
	})
}

// check runs canary_check against the first newcomer of all.
func (r *rollout) check(newcomers processes) {
	if r.err != nil || r.rules.Check == "" || len(newcomers) == 0 || len(r.newcomers) != len(newcomers) {
		return
	}
	p := newcomers[0]
	output, err := r.runner.host.Check(p, r.rules.Check)
	if r.until(func() bool { return true }); r.err == nil && err != nil {
		r.err = &ipc.Error{App: r.app.Name(), Message: "canary_check failed: " + err.Error(), Output: output}
	} else if r.err == nil {
		r.app.Tell(events.ToOperator("canary_check passed").About(p.Index))
	}
}

func (r *rollout) steer(percent int) {
	if r.err == nil {
		r.app.Trial.Steer(percent)
		r.judge.Steer(percent)
	}
}

// closeTrial says in which part of it the newcomers have failed, if they have.
func (r *rollout) closeTrial() {
	r.until(func() bool { return true })
	guard := r.app.Trial
	if r.err == nil {
		r.app.CloseTrial()
		return
	} else if guard == nil || guard.Percent == 0 || r.runner.task.Cancelled() != nil {
		return
	}
	failure, where := *events.Failure(r.app.Name(), r.err), fmt.Sprintf("at %d%% of the traffic", guard.Percent)
	if guard.InLastStep() && guard.Probation > 0 {
		where = "on probation"
	}
	guard.Steer(0)
	if r.rejected && len(r.newcomers) > 0 {
		failure.Output = r.runner.host.LastLines(r.newcomers[0])
	}
	if guard.Decision != ipc.Abort && r.runner.transactionFailure() == nil {
		failure.Message = "rejected " + where + ": " + failure.Message
	}
	r.err = &failure
}
