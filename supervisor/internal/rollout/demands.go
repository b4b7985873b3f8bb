package rollout

import (
	"slices"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/model/readiness"
)

// expect decides where the newcomer in each slot must listen in order to count as ready.
func (r *rollout) expect(policy readiness.Policy) {
	for _, p := range r.app.Processes {
		// Outside a reload, a process that has lost all of its ports does not decide its successor's ports.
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
		// A slot whose process was a worker without a port may be meant to have none, even if another slot has a port.
		hadWorker := r.app.Proven && !s.Listens && !isNew
		demand.LikeSiblings = !r.acceptPorts && !hadWorker
		demand.Worker = demand.Need == 0 && (hadWorker && s.Serves() || isNew && r.serves() && !anyListens)
		r.demands[s] = demand
	}
}

// waiveUnknownPorts requires no port in a slot whose port is unknown, as when the kernel chose the last port.
func (r *rollout) waiveUnknownPorts() {
	for s, demand := range r.demands {
		if len(demand.Expected.Addresses) == 0 {
			r.demands[s] = model.Demand{
				Expected: demand.Expected, Worker: demand.Worker, LikeSiblings: demand.LikeSiblings,
			}
		}
	}
}

// waiveDroppedPorts stops requiring, of the other newcomers, the ports that this newcomer was allowed to drop.
func (r *rollout) waiveDroppedPorts(p *model.Process) {
	for _, dropped := range p.Verdict.Missing {
		for s, demand := range r.demands {
			demand.Expected.Addresses = slices.DeleteFunc(slices.Clone(demand.Expected.Addresses), dropped.SamePort)
			r.demands[s] = demand
		}
	}
}
