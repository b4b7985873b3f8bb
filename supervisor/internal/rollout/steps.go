package rollout

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
)

// mostRetries bounds the further tries that fallbacks give a batch.
const mostRetries = 3

// patience is how long a process may drain while its slot is empty.
type patience int

const (
	// forAMoment is a restart's.
	forAMoment patience = iota
	// forRequests is a reload's: a request or a job in flight gets until drain_timeout.
	forRequests
)

// vacate stops what may not run beside the newcomers. gpm's sockets stay open, so clients wait.
func (r *rollout) vacate(batch slots, patience patience) {
	if r.err != nil {
		return
	}
	if r.vacated = append(r.vacated, batch...); r.changesMode() {
		batch = r.app.Slots
	}
	leaving, limit := batch.Processes(), briefly
	if patience == forRequests {
		limit = r.untilJobEnds
	}
	for _, s := range batch {
		r.app.Vacate(s, r.cause, limit)
	}
	if patience == forRequests {
		for _, p := range leaving {
			r.app.AllowRequests(p)
		}
	}
	if r.err = r.runner.awaitGone(leaving); r.next.Sharing() == ipc.Unshared && r.app.Serial > 0 {
		r.try(r.runner.host.ClosePorts)
	}
}

// launch starts a newcomer in each slot, and waits until all are ready.
func (r *rollout) launch(batch slots) (newcomers processes) {
	for retries := 0; r.err == nil; retries++ {
		newcomers = nil
		for _, s := range batch {
			demand := r.demands[s]
			if len(r.newcomers) > 0 {
				demand.Proof = r.next.LaterProofTime()
			}
			newcomers = append(newcomers, r.app.Try(s, r.launched, demand))
		}
		r.newcomers = append(r.newcomers, newcomers...)
		r.await(newcomers, isReady)
		if r.err == nil || retries == mostRetries || !r.clearForRetry(newcomers) {
			break
		}
	}
	return newcomers
}

// isReady may turn false again, until the process serves.
func isReady(p *model.Process) bool { return p.Serving() || !p.ReadyAt.IsZero() }

// clearForRetry ends a batch of newcomers, if one has failed for a cause that the next will not meet.
func (r *rollout) clearForRetry(newcomers processes) bool {
	unlucky := newcomers.First(func(p *model.Process) bool { return p.Retry != "" })
	if unlucky == nil || r.runner.task.Cancelled() != nil {
		return false
	}
	r.app.Tell(events.ToOperator("%s", unlucky.Retry).About(unlucky.Index))
	for _, p := range newcomers {
		r.app.Discard(p)
	}
	r.newcomers = r.newcomers.Where(func(p *model.Process) bool { return !slices.Contains(newcomers, p) })
	r.err = r.runner.awaitGone(newcomers)
	return true
}

// await waits until each of the newcomers has passed, or has finished as a one-off job.
func (r *rollout) await(newcomers processes, passed func(*model.Process) bool) {
	pending := func(p *model.Process) bool { return !p.Finished() && !passed(p) }
	r.until(func() bool { return !newcomers.Any(pending) })
}

// until fails as soon as any newcomer of the rollout does, even one that has been promoted, or its trial does.
func (r *rollout) until(done func() bool) {
	failed := (*model.Process).Failed
	for r.err == nil {
		troubled := false // The judge's mind may change between two looks.
		r.err = r.runner.Await(func() bool {
			troubled = r.troubled()
			return troubled || r.newcomers.Any(failed) || done()
		})
		if p := r.newcomers.First(failed); r.err == nil && p != nil {
			r.err = p.Failure
		}
		if r.err != nil || !troubled {
			return
		}
		r.examine()
	}
}

// prove waits until the newcomers have been ready for so long. One that became ready by staying up has shown that.
func (r *rollout) prove(newcomers processes, proof time.Duration) {
	r.await(newcomers, func(p *model.Process) bool {
		return !p.ReadyAt.IsZero() && (p.Silent() || r.app.Clock.Reached(p.ReadyAt.Add(proof)))
	})
}

// admit gives the newcomers traffic while they are still on trial.
func (r *rollout) admit(newcomers processes) {
	if r.await(newcomers, isReady); r.err != nil {
		return
	}
	for _, p := range newcomers {
		r.app.Admit(p)
	}
	r.try(r.runner.host.AwaitSteering)
}

// promote puts the newcomers in the place of their predecessors.
func (r *rollout) promote(newcomers processes) {
	if r.await(newcomers, isReady); r.err != nil {
		return
	}
	predecessors := map[*model.Process]*model.Process{}
	for _, p := range newcomers {
		if old := r.app.Promote(p, r.cause); old != nil {
			predecessors[p], r.replaced = old, append(r.replaced, old)
		}
		r.excuseAsFor(p)
	}
	if r.await(newcomers, (*model.Process).Online); r.err != nil {
		return
	}
	for _, p := range newcomers {
		r.app.Tell(events.ToOperator("%s", arrival(p, predecessors[p])).About(p.Index))
		for _, move := range p.Verdict.Moves {
			r.sayOnce(fmt.Sprintf("it has moved from %s to %s", move.From, move.To))
		}
	}
}

func arrival(p, old *model.Process) string {
	if p.Exit != nil {
		return "ran and " + p.Exit.String()
	}
	message := fmt.Sprintf("online as pid %d", p.Root.PID)
	if len(p.Addresses) > 0 {
		message += " on " + events.Join(p.Addresses)
	}
	if old != nil {
		message += fmt.Sprintf(", in place of pid %d", old.Root.PID)
	}
	return message
}

func (r *rollout) mentionSilence(newcomers processes) {
	silent := func(p *model.Process) bool { return p.Exit == nil && p.Unproven && len(p.Addresses) == 0 }
	if r.err == nil && newcomers.Any(silent) {
		r.sayOnce("gpm saw no port, so it is online only by having run for min_uptime; if it is a server, give --port")
	}
}

// sayOnce says of the app what every instance may give cause for.
func (r *rollout) sayOnce(message string) {
	if !r.told[message] {
		r.told[message] = true
		r.app.Tell(events.ToOperator("%s", message))
	}
}
