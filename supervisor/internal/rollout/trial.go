package rollout

import (
	"errors"
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout/judge"
)

// These are the steps of a guarded reload.

const (
	longestWarmUp = 3 * time.Second
	// firstLook is how long the command stays for a canary that has no time of its own.
	firstLook = 2 * time.Second
	// On suspicion, the newcomers keep this share while they are compared with the standbys, a round at a time.
	suspectPercent, suspectRound = 25, 2 * time.Second
)

// openTrial refuses what gpm cannot do for this app, and says what it cannot see.
func (r *rollout) openTrial() {
	if r.err != nil || r.app.Guard != nil {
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
		r.app.Tell(events.Warn("%s, so only a crash or ill health can reject it, "+
			"and keep-alive clients stay where they are",
			whyUnseen(old.First(unseen))))
	}
	if r.err == nil {
		r.app.OpenGuard(model.Guard{
			Rules: r.rules, Revision: r.next.Number, Count: r.count, AcceptPorts: r.acceptPorts,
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

// enlist gives each of the slots a newcomer that serves on trial. The first of all must pass its proof and its check.
func (r *rollout) enlist(wanted slots, proof time.Duration) {
	missing := r.withoutNewcomer(wanted)
	if r.err != nil || len(missing) == 0 {
		return
	}
	var newcomers processes
	if len(r.newcomers) == 0 {
		newcomers, missing = r.launch(missing[:1]), missing[1:]
		r.prove(newcomers, proof)
		r.check(newcomers)
	}
	r.admit(append(newcomers, r.launch(missing)...))
	r.judge.Rewarm()
	r.tally(r.app.Processes, barrier) // They have all heard how to count.
}

func (r *rollout) withoutNewcomer(all slots) slots {
	return all.Where(func(s *model.Slot) bool {
		return !r.newcomers.Any(func(p *model.Process) bool { return p.ID == s.ID })
	})
}

// canarySlots are enough of them to carry a share.
func (r *rollout) canarySlots(percent int) slots { return r.slots[:(len(r.slots)*percent+99)/100] }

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
		r.app.Tell(events.Say("canary_check passed").About(p.Index))
	}
}

func (r *rollout) steer(percent int) {
	if r.err == nil {
		r.app.Guard.Steer(percent)
		r.judge.Steer(percent)
	}
}

// within returns a condition that holds once the time is up, or an operator has promoted the newcomers.
func (r *rollout) within(span time.Duration) func() bool {
	end := r.app.Clock.Now.Add(span)
	return func() bool { return r.app.Guard.Promoted() || r.app.Clock.Reached(end) }
}

// canary gives the newcomers a share, for the time of a step or else until an operator decides.
func (r *rollout) canary(percent int) {
	if r.err != nil || percent < r.app.Guard.Percent { // An earlier daemon has seen that step through.
		return
	}
	r.steer(percent)
	guard, share := r.app.Guard, fmt.Sprintf("revision %d has %d%% of the traffic", r.next.Number, percent)
	if span := time.Duration(r.rules.StepTime); span > 0 {
		r.app.Tell(events.Announce("%s for %s", share, span))
		r.until(r.within(span))
		r.outwait(span)
	} else {
		r.app.Tell(events.Announce("%s", share))
		if r.until(r.within(firstLook)); r.err == nil && !guard.Promoted() && !guard.Held {
			name := shell.Quote(r.app.Name())
			const stays = "the canary stays, and is judged, until `gpm promote %s` or `gpm abort %s`"
			r.app.Tell(events.Say(stays, name, name))
			r.runner.hold()
		}
		r.until(guard.Promoted)
	}
	r.conclude(fmt.Sprintf("at %d%%", percent))
}

// probation gives the newcomers all the traffic. There is no old side then, so on suspicion the standbys get some back.
func (r *rollout) probation() {
	span := time.Duration(r.rules.Probation)
	if r.steer(100); r.err != nil || span == 0 {
		return
	}
	r.onProbation = true
	standbys := len(r.app.Processes.Where(func(p *model.Process) bool { return p.Serving() && !p.Trial }))
	r.app.Tell(events.Announce("revision %d is on probation for %s, with %s on standby; they keep their memory, "+
		"and their timers run", r.next.Number, span, events.Plural(standbys, "old instance")))
	over := r.within(span)
	for r.suspectsBefore(over) {
		r.sayOnce("errors or delays have risen, so it is compared with the standbys")
		r.compareWithStandbys(over)
		if r.steer(100); over() {
			break
		}
	}
	r.outwait(span)
	r.conclude("on probation")
}

func (r *rollout) suspectsBefore(over func() bool) (suspects bool) {
	r.until(func() bool {
		suspects = r.judge.Suspects()
		return suspects || over()
	})
	return suspects && r.err == nil
}

// outwait lengthens a short trial in which the newcomers have answered nothing, as their clients may all be waiting.
func (r *rollout) outwait(span time.Duration) {
	if old, fresh := r.judge.Counts(); old.Total() >= judge.Enough && fresh.Total() == 0 {
		r.until(r.within(requests.Patience + time.Second - span))
	}
}

func (r *rollout) compareWithStandbys(over func() bool) {
	_, before := r.judge.Counts()
	for r.steer(suspectPercent); r.err == nil; {
		r.until(r.within(suspectRound))
		if _, now := r.judge.Counts(); over() || now.Total()-before.Total() >= 2*judge.Enough {
			return
		}
	}
}

// closeTrial says in which part of it the newcomers have failed, if they have.
func (r *rollout) closeTrial() {
	r.until(func() bool { return true })
	guard := r.app.Guard
	if r.err == nil {
		r.app.CloseGuard()
		return
	} else if guard == nil || guard.Percent == 0 || r.runner.task.Cancelled() != nil {
		return
	}
	failure, where := *events.Failure(r.app.Name(), r.err), fmt.Sprintf("at %d%% of the traffic", guard.Percent)
	if r.onProbation {
		where = "on probation"
	}
	if guard.Steer(0); r.rejected {
		failure.Output = r.runner.host.LastLines(r.newcomers[0])
	}
	if guard.Decision != ipc.Abort && r.runner.transactionFailure() == nil {
		failure.Message = "rejected " + where + ": " + failure.Message
	}
	r.err = &failure
}
