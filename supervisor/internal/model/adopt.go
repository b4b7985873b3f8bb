package model

import (
	"cmp"

	"gpm/supervisor/internal/events"
)

// Adopt completes an app that has been read from an earlier daemon's record, with the processes that still exist.
// Each drain and each stop goes on. A rollout that was under way is abandoned as if it had failed. The one exception is
// a canary that waits for an operator.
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
		a.End(a.Revision()) // This ends any rollout of old instances that the last daemon ran beside the trial.
		return
	}
	a.abandonAttempt(daemonRestarted)
	// Once a slot is wanted, the restart policy is in charge of the app.
	// A renamed app has no wanted slot until its first start has passed.
	if a.Serial > 0 && (!a.Proven || a.Slots.Wanted()) {
		a.EndFirstStart()
	}
	a.end(daemonRestarted)
}
