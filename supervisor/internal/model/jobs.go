package model

import (
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// isJob reports whether the process is expected to end: it runs on a schedule, or once.
func (p *Process) isJob() bool { return p.Revision.IsJob() || p.slot.RunsOnce(p.Revision) }

// followJobs stops the jobs that have run past their timeout.
// It also raises an alert each time that overdue_after passes with no success.
func (a *App) followJobs() {
	for _, p := range a.Processes {
		limit := time.Duration(p.Revision.Spec.Timeout)
		if limit > 0 && p.Live() && !p.Started.IsZero() && p.isJob() && a.Clock.Reached(p.Started.Add(limit)) {
			a.overrun(p)
		}
	}
	limit := a.Revision().Spec.OverdueAfter
	if limit == 0 {
		a.Awaited = time.Time{}
	}
	if limit == 0 || a.NextRun.IsZero() {
		return
	}
	if a.Awaited.IsZero() {
		a.Awaited = a.Clock.Now
	}
	since, last := a.LastSuccess, "the last was at "+a.LastSuccess.UTC().Format(time.RFC3339)
	if since.IsZero() {
		since, last = a.Awaited, "none is on record"
	}
	if a.Clock.Reached(slices.MaxFunc([]time.Time{since, a.Overdue}, time.Time.Compare).Add(time.Duration(limit))) {
		a.Overdue = a.Clock.Now
		a.Clock.WakeAt(a.Overdue.Add(time.Duration(limit)))
		notice := events.LoggedEvent(ipc.EventJobOverdue, "it has had no success for %s; %s", limit, last).About(0)
		notice.Exit = a.Slots[0].LastExit
		a.Tell(notice)
	}
}

func (a *App) overrun(p *Process) {
	what := "has run for its timeout of " + p.Revision.Spec.Timeout.String()
	a.tellOf(p, events.LoggedEvent(ipc.EventJobOverran, "stopping pid %d, which %s", p.Root.PID, what))
	p.Failure = &ipc.Error{App: a.Name(), Message: "it " + what}
	if !p.OnTrial {
		p.slot.Wanted = false
		p.slot.Unstable++
	}
	a.Retire(p, overran, 0)
}

// HasRun reports whether the app is a one-off job that has succeeded in the current revision's release.
// A later failure in another release does not undo that success.
func (a *App) HasRun() bool {
	current, last := a.Revision(), a.History.Last()
	if current.IsJob() || len(a.Slots) == 0 {
		return false
	}
	if a.Slots.Any(func(s *Slot) bool { return s.Succeeded(current) }) {
		return true
	}
	failedElsewhere := last.Outcome == ipc.Failed && !a.Revisions[last.Revision].SameRelease(current)
	return failedElsewhere && !a.LastSuccess.IsZero() && !a.Slots.Wanted() && a.Slots[0].RunsOnce(current)
}
