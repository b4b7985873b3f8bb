package model

import (
	"time"

	"gpm/supervisor/internal/revision"
)

// These are the steps of a rollout.

// Begin starts a rollout. Its newcomers start with the config that it declares.
func (a *App) Begin(next *revision.Revision) error {
	if a.incoming == next || a.isBesideTrial(next) { // In the first case, an earlier daemon has begun the rollout.
		return nil
	}
	a.incoming = next
	return a.setConfig(a.proposing(next.Spec.Config))
}

// Vacate stops the processes of a slot, and keeps it empty for a newcomer.
func (a *App) Vacate(s *Slot, cause Cause, limit func(*Process) time.Duration) {
	s.held, s.vacated = true, s.vacated || s.Occupied()
	for _, p := range s.Processes {
		a.Retire(p, cause, limit(p))
	}
}

// AllowRequests lets the requests in flight of a process take until drain_timeout, however short its drain is.
// Idle connections and endless streams do not get that time, as no successor serves meanwhile.
func (a *App) AllowRequests(p *Process) {
	if p.Phase == draining && !p.Cause.isStuck() {
		p.RequestsBy = a.Clock.Now.Add(time.Duration(p.Revision.Spec.DrainTimeout))
	}
}

// Try starts a newcomer, on trial. While there is nothing to fall back on, the restart policy is in charge of it.
func (a *App) Try(s *Slot, r *revision.Revision, demand Demand) *Process {
	p := a.spawn(s, r, demand)
	if p.OnTrial = a.Proven; !p.OnTrial {
		s.Want()
	}
	return p
}

// Discard ends a newcomer that another will follow.
func (a *App) Discard(p *Process) {
	p.slot.held = p.slot.held || !p.OnTrial
	a.Retire(p, Replaced, StopDrain)
}

// Promote puts a newcomer in the place of its predecessor, which it retires and returns.
func (a *App) Promote(p *Process, cause Cause) (old *Process) {
	s := p.slot
	old = s.Processes.last(func(other *Process) bool { return other != p && other.Live() && !other.isCanary() })
	if old != nil || s.vacated {
		s.countRestart(cause)
	}
	if p.OnTrial {
		p.OnTrial = false
		if s.Want(); p.Exit != nil {
			a.applyRestartPolicy(p)
		} else {
			a.do(Occupy{p})
		}
	}
	if a.Admit(p); old != nil {
		a.Retire(old, cause, time.Duration(p.Revision.Spec.DrainTimeout))
	}
	return old
}

// Commit makes a revision the current one, with so many instances. It returns the processes of any more.
func (a *App) Commit(next *revision.Revision, count int) (leaving Processes) {
	if a.isBesideTrial(next) {
		a.resizeInTrial(count)
		return nil
	}
	if next.Cron() != a.Revision().Cron() {
		a.NextRun = time.Time{}
	}
	if a.Current, a.Count = next.Number, count; !next.MaySleep() || count > 1 {
		a.Slots[0].Sleep = ""
	}
	a.commitConfig()
	a.hurrySpares()
	return a.trim(ScaledDown, time.Duration(next.Spec.DrainTimeout))
}

// resizeInTrial changes the count with which the app goes on, however its trial ends.
func (a *App) resizeInTrial(count int) {
	if count != a.Count {
		a.Count, a.Trial.Count = count, count
	}
}

// End follows every rollout. It undoes what the rollout has not committed, and returns the processes that go for that.
func (a *App) End(next *revision.Revision) (discarded Processes) {
	if !a.isBesideTrial(next) {
		return a.end(RolloutFailed)
	}
	for _, s := range a.Slots {
		s.held, s.vacated = false, false
	}
	discarded = a.Processes.Where(func(p *Process) bool { return p.OnTrial && p.Number != a.Trial.Revision })
	for _, p := range discarded {
		a.Retire(p, RolloutFailed, StopDrain)
	}
	return append(discarded, a.trim(RolloutFailed, StopDrain)...)
}

// RenewCanary retires a newcomer on trial, whose successor serves already.
func (a *App) RenewCanary(p *Process, cause Cause) {
	p.slot.countRestart(cause)
	a.Retire(p, cause, time.Duration(p.Revision.Spec.DrainTimeout))
}

func (a *App) end(cause Cause) (discarded Processes) {
	a.incoming, a.Trial = nil, nil
	for _, s := range a.Slots {
		s.held, s.vacated = false, false
	}
	discarded = a.Processes.Where(func(p *Process) bool { return p.OnTrial })
	for _, p := range discarded {
		a.Retire(p, cause, StopDrain)
	}
	_ = a.setConfig(a.reverted()) // It has been sent before.
	a.commitConfig()
	return append(discarded, a.trim(cause, time.Duration(a.Revision().Spec.DrainTimeout))...)
}

// Disprove is for a first revision that was ready, and then failed as a one-off job.
func (a *App) Disprove() { a.Proven = false }

// GiveUp marks the instances errored if nothing of the app runs or will, and reports whether it did.
func (a *App) GiveUp() bool {
	if a.Slots.Wanted() || !a.NextRun.IsZero() {
		return false
	}
	for _, s := range a.Slots.Unhalted() {
		s.Errored = true
	}
	return true
}

// Grow adds slots, which are not wanted yet, until there are n.
func (a *App) Grow(n int) {
	if n <= len(a.Slots) {
		return
	}
	halted := len(a.Slots) > 0 && a.Slots.Halted()
	for id := a.ids.take(n - len(a.Slots)); len(a.Slots) < n; id++ {
		a.Slots = append(a.Slots, &Slot{ID: id, Index: len(a.Slots), Halted: halted})
	}
}

// trim retires the instances past Count, and returns their processes.
func (a *App) trim(cause Cause, drain time.Duration) (leaving Processes) {
	kept := a.Count
	if a.Trial != nil {
		kept = max(kept, a.Trial.Count)
	}
	surplus := a.Slots[kept:]
	leaving = surplus.Processes()
	for _, p := range leaving {
		a.Retire(p, cause, drain)
	}
	a.ids.release(surplus)
	a.Slots = a.Slots[:kept:kept]
	return leaving
}

// Mixed reports whether a rollout that failed partway has left instances of its revision.
func (a *App) Mixed() bool {
	return a.Processes.Any(func(p *Process) bool { return p.Live() && !p.OnTrial && p.Number != a.Current })
}
