package rollout

import (
	"errors"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/model/readiness"
)

func (r *rollout) serves() bool { return r.app.Slots.Any((*model.Slot).Serves) }

// expect says where each newcomer must listen.
func (r *rollout) expect(policy readiness.Policy) {
	for _, p := range r.app.Processes {
		// Outside a reload, one that has lost all of its ports is no measure for its successor.
		if p.Online() && !p.OnTrial && (p.Listens || policy == readiness.All) {
			p.RememberPorts()
		}
	}
	if r.acceptPorts && policy == readiness.All {
		policy = readiness.Any
	}
	anyListens := r.app.Slots.Any(func(s *model.Slot) bool { return s.Listens && s.Serves() })
	for _, s := range r.slots {
		demand := model.Demand{Expected: r.app.Expect(s, r.next, policy)}
		isNew := s.Index >= r.app.Count
		if r.acceptPorts && policy == readiness.Some {
			demand.Expected.Addresses = nil
		} else if !r.acceptPorts && (s.Listens || isNew && anyListens) {
			demand.Need = 1
		}
		// A slot that has had a worker may be meant to have no port, although a sibling has one.
		hadWorker := r.app.Proven && !s.Listens && !isNew
		demand.LikeSiblings = !r.acceptPorts && !hadWorker
		demand.Worker = demand.Need == 0 && (hadWorker && s.Serves() || isNew && r.serves() && !anyListens)
		r.demands[s] = demand
	}
}

// excuseUnknownPorts asks for no port where none can be named, as when the kernel chose the last.
func (r *rollout) excuseUnknownPorts() {
	for s, demand := range r.demands {
		if len(demand.Expected.Addresses) == 0 {
			r.demands[s] = model.Demand{Expected: demand.Expected, Worker: demand.Worker, LikeSiblings: demand.LikeSiblings}
		}
	}
}

// excuseAsFor spares the other newcomers the wait for what this one was let off.
func (r *rollout) excuseAsFor(p *model.Process) {
	for _, dropped := range p.Verdict.Missing {
		for s, demand := range r.demands {
			demand.Expected.Addresses = slices.DeleteFunc(slices.Clone(demand.Expected.Addresses), dropped.SamePort)
			r.demands[s] = demand
		}
	}
}

func (r *rollout) changesMode() bool {
	return r.app.Processes.Any(func(p *model.Process) bool { return p.Revision.Mode() != r.next.Mode() })
}

func (r *rollout) canOverlap() bool { return r.next.Spec.Clustered() && !r.changesMode() }

// batches puts the first newcomer on its own, so that a bad release costs one process.
func (r *rollout) batches(all slots) []slots {
	size := int(r.next.Spec.Parallel)
	switch {
	case len(all) == 0:
		return nil
	case r.next.Spec.Parallel == ipc.AllAtOnce || r.changesMode():
		return []slots{all}
	case size == 0:
		size = max(len(r.slots)/4, 1)
	}
	return slices.AppendSeq([]slots{all[:1]}, slices.Chunk(all[1:], size))
}

// isGuarded reports whether the reload has a trial. It refuses one that it cannot have, unless nothing is at stake.
func (r *rollout) isGuarded() bool {
	asked := r.rules.Compares() || r.rules.Check != ""
	switch {
	case r.app.Trial != nil:
		return true
	case asked && !r.serves() && r.app.Proven:
		r.app.Tell(events.ToOperator("no instance serves, so there is nothing to compare it with").AsWarning())
	case asked && r.serves() && !r.canOverlap() && r.err == nil:
		r.err = errors.New("its old instances run in fork mode, so none may run beside a newcomer; " +
			"reload once with --canary off --canary-check '' --probation 0")
	}
	return r.serves() && r.canOverlap() && (r.rules.Compares() || r.runner.transaction != nil)
}

func (r *rollout) slotsAndSurplus() slots { return slices.Concat(r.slots, r.app.Slots[r.count:]) }

// briefly and untilJobEnds say how long a process may drain while its slot is empty.
func briefly(p *model.Process) time.Duration {
	return min(time.Duration(p.Revision.Spec.DrainTimeout), model.StopDrain)
}

func (r *rollout) untilJobEnds(p *model.Process) time.Duration {
	if r.runner.host.HasJob(p) {
		return time.Duration(p.Revision.Spec.DrainTimeout)
	}
	return briefly(p)
}
