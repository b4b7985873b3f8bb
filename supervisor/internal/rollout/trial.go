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

// A trial lets the newcomers of a reload serve while all old instances stay, so that ending the newcomers undoes the
// reload. This file has the steps that the command runs. stages.go has the stages that only wait.

const longestWarmUp = 3 * time.Second

// openTrial begins a trial.
// It fails if gpm cannot split the app's traffic, and warns if gpm cannot see the app's requests.
func (r *rollout) openTrial() {
	if r.err != nil || r.app.Trial != nil {
		return
	}
	old := r.app.Processes.Where((*model.Process).Serving)
	switch {
	case !r.guard.Compares():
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
			Guard: r.guard, Revision: r.next.Number, Count: r.count, AcceptPorts: r.acceptPorts,
		})
	}
}

func unseen(p *model.Process) bool { return p.Observer() == revision.ByNobody }

func whyUnseen(p *model.Process) string {
	if p.Node != "" {
		return "an earlier release's preload counts no requests"
	}
	return "gpm cannot see its requests (for an HTTP server that reads $PORT, `--proxy ADDRESS` changes that)"
}

// followTrial does the parts of a trial that need I/O: starting newcomers, and collecting counts for a verdict.
// In between, the command is parked. Each pass then advances the trial, and gpm's upkeep of the app goes on.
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
			r.judgeStep()
		case len(r.withoutNewcomer(r.trialSlots())) > 0:
			// Autoscaling has added an instance.
			r.addCanaries(r.trialSlots())
		case r.newcomers.Any(isOverMemory):
			r.renewCanary(r.newcomers.First(isOverMemory))
		default:
			r.err = r.runner.task.Park(r.needsCommand)
			r.checkNewcomers()
		}
	}
}

// needsCommand reports whether the trial has work for its parked command.
func (r *rollout) needsCommand() bool {
	stage := r.app.Trial.Stage
	if stage == model.Judging || stage == model.Passed || r.hasTrouble() || r.newcomers.Any((*model.Process).Failed) {
		return true
	}
	isResized := r.app.Trial.Count != r.count
	return r.runner.queue.HasRoomBeside() && (isResized || r.newcomers.Any(isOverMemory))
}

// followCount updates the rollout's slots and newcomers after autoscaling has changed the app's count.
func (r *rollout) followCount() {
	count := r.app.Trial.Count
	r.newcomers = r.newcomers.Where(func(p *model.Process) bool { return p.Live() || p.Failure != nil })
	if count != r.count || slices.ContainsFunc(r.slots, r.isGone) {
		r.count = count
		r.slots = r.app.Slots[:count].Unhalted()
		r.expect(readiness.All)
	}
}

func (r *rollout) isGone(s *model.Slot) bool { return !slices.Contains(r.app.Slots, s) }

// beginStep gives the newcomers the present step's share of the traffic, or ends a trial that has no step left.
func (r *rollout) beginStep() {
	trial := r.app.Trial
	hasProbation := trial.Probation > 0 && trial.Step == len(trial.Steps)
	if trial.InLastStep() && !hasProbation && r.runner.transaction == nil {
		trial.Enter(model.Passed)
		return
	}
	r.addCanaries(r.trialSlots())
	r.steer(trial.Share())
	r.try(r.runner.machine.AwaitSteering)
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

// trialSlots returns enough slots to carry the present step's share of the traffic.
func (r *rollout) trialSlots() slots { return r.slots[:(len(r.slots)*r.app.Trial.Share()+99)/100] }

// addCanaries starts a newcomer in each of the slots that has none, and lets the newcomers serve on trial.
// The rollout's first newcomer starts alone, and must stay up for the proof time and pass canary_check.
func (r *rollout) addCanaries(wanted slots) {
	missing := r.withoutNewcomer(wanted)
	if r.err != nil || len(missing) == 0 {
		return
	}
	var newcomers processes
	if len(r.newcomers) == 0 {
		newcomers = r.launch(missing[:1])
		missing = missing[1:]
		r.prove(newcomers, r.next.ProofTime())
		r.check(newcomers)
	}
	r.admitOnTrial(append(newcomers, r.launch(missing)...))
}

func (r *rollout) admitOnTrial(newcomers processes) {
	r.admit(newcomers)
	r.judge.Rewarm()
	// After this tally, every process knows how the trial wants its requests counted.
	r.tally(r.app.Processes, tallyTimeout)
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

// check runs canary_check, but only against the rollout's first newcomer.
func (r *rollout) check(newcomers processes) {
	if r.err != nil || r.guard.Check == "" || len(newcomers) == 0 || len(r.newcomers) != len(newcomers) {
		return
	}
	p := newcomers[0]
	output, err := r.runner.machine.Check(p, r.guard.Check)
	r.checkNewcomers()
	if r.err != nil {
		return
	}
	if err != nil {
		r.err = &ipc.Error{App: r.app.Name(), Message: "canary_check failed: " + err.Error(), Output: output}
	} else {
		r.app.Tell(events.ToOperator("canary_check passed").About(p.Index))
	}
}

func (r *rollout) steer(percent int) {
	if r.err == nil {
		r.app.Trial.Steer(percent)
		r.judge.Steer(percent)
	}
}

// closeTrial ends a trial.
// If the newcomers have failed, closeTrial takes their traffic away, and adds to the error which step they failed in.
func (r *rollout) closeTrial() {
	r.checkNewcomers()
	trial := r.app.Trial
	if r.err == nil {
		r.app.CloseTrial()
		return
	}
	if trial == nil || trial.Percent == 0 || r.runner.task.Cancelled() != nil {
		return
	}
	failure := *events.Failure(r.app.Name(), r.err)
	where := fmt.Sprintf("at %d%% of the traffic", trial.Percent)
	if trial.InLastStep() && trial.Probation > 0 {
		where = "on probation"
	}
	trial.Steer(0)
	if r.rejected && len(r.newcomers) > 0 {
		failure.Output = r.runner.machine.LastLines(r.newcomers[0])
	}
	if trial.Decision != ipc.Abort && r.runner.transactionFailure() == nil {
		failure.Message = "rejected " + where + ": " + failure.Message
	}
	r.err = &failure
}

// needsTrial reports whether the reload has a trial.
// If the operator has asked for a trial that is impossible, the rollout fails.
// If no instance serves, there is only a warning.
func (r *rollout) needsTrial() bool {
	asked := r.guard.Compares() || r.guard.Check != ""
	switch {
	case r.app.Trial != nil:
		return true
	case asked && !r.serves() && r.app.Proven:
		r.app.Tell(events.ToOperator("no instance serves, so there is nothing to compare it with").AsWarning())
	case asked && r.serves() && !r.canOverlap() && r.err == nil:
		r.err = errors.New("its old instances run in fork mode, so none may run beside a newcomer; " +
			"reload once with --canary off --canary-check '' --probation 0")
	}
	return r.serves() && r.canOverlap() && (r.guard.Compares() || r.runner.transaction != nil)
}
