package model

import (
	"cmp"

	"gpm/supervisor/internal/events"
)

// Adopt completes an app that has been read from an earlier daemon's record, with the Processes that still exist.
// A rollout that was under way is abandoned like a failed one, but for a canary that waits for an operator.
// Each drain and stop goes on.
func (a *App) Adopt(ids *IDs) {
	a.ids = ids
	a.CancelRename()
	goesOn := a.Trial.IsHeld() && a.Revisions[a.Trial.Revision] != nil && a.Processes.Any((*Process).isCanary)
	for _, s := range a.Slots {
		ids.claim(s.ID)
	}
	for _, p := range a.Processes {
		p.Revision = cmp.Or(a.Revisions[p.Number], a.Revision())
		p.slot = &Slot{ID: p.ID, Index: p.Index}
		if p.Index < len(a.Slots) && a.Slots[p.Index].ID == p.ID {
			p.slot = a.Slots[p.Index]
		}
		p.slot.Processes = append(p.slot.Processes, p)
		a.Serial = max(a.Serial, p.Serial)
		switch {
		case p.Phase == draining:
			a.do(Drain{p, p.Deadline})
		case p.Phase == stopping:
			a.do(Stop{Process: p, By: p.Deadline, Asked: true, Spec: &p.Revision.Spec})
		case p.OnTrial && !goesOn:
			a.Tell(events.ToLog("%s", daemonRestarted))
		}
	}
	if goesOn {
		a.incoming = a.Revisions[a.Trial.Revision]
		a.End(a.Revision()) // The upkeep beside the trial has ended with the last daemon.
		return
	}
	a.abandonAttempt(daemonRestarted)
	// Once a slot is wanted, the restart policy is in charge. A renamed app wants none until its start has passed.
	if a.Serial > 0 && (!a.Proven || a.Slots.Wanted()) {
		a.EndFirstStart()
	}
	a.end(daemonRestarted)
}
