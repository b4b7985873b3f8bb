package model

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// KeepTime carries out schedule and cron_restart, unless a command runs. It returns the slots that are due to reload.
// A run is stored as due before it begins, so no daemon repeats it.
func (a *App) KeepTime(busy bool) (due Slots) {
	r := a.Revision()
	if r.Cron() == "" || a.Slots.Halted() || r.IsJob() && (a.FirstStart == StartNotAsked || !a.Proven) {
		a.NextRun = time.Time{}
		return nil
	}
	// Cron times are the wall clock's, which can be set, and runs on while a timer is suspended.
	wall := a.Clock.Now.Round(0)
	if a.NextRun.IsZero() {
		a.NextRun = r.NextRun(wall)
	}
	if a.NextRun.IsZero() { // A stored expression may be one that this release cannot read.
		return nil
	}
	if !wall.Before(a.NextRun) {
		if busy {
			return nil
		}
		a.NextRun = r.NextRun(wall)
		due = a.runOnTime()
	}
	a.Clock.WakeAt(a.Clock.Now.Add(min(a.NextRun.Sub(wall), time.Minute)))
	return due
}

func (a *App) runOnTime() (due Slots) {
	switch s := a.Slots[0]; {
	case a.Resting():
	case !a.Revision().IsJob():
		a.Tell(events.ToLog("it is time for cron_restart"))
		for _, s := range a.Slots.Unhalted() {
			if s.Occupied() {
				due = append(due, s)
			} else { // That is how PM2 runs jobs.
				s.Want()
			}
		}
	case len(s.Processes) > 0:
		p := s.Processes[0]
		a.tellOf(p, events.LoggedEvent(ipc.EventJobOverran, "skipping this run, as pid %d is still at the last", p.Root.PID))
	default:
		s.Wanted, s.Errored = true, false
	}
	return due
}

// Schedule arms the current revision, a job, and returns the processes that must go.
// A run in progress goes on, unless another is to begin at once.
func (a *App) Schedule(atOnce bool) (leaving Processes) {
	a.Proven, a.NextRun = true, a.Revision().NextRun(a.Clock.Now.Round(0))
	s := a.Slots[0]
	leaving = s.Processes.Where(func(p *Process) bool { return atOnce || !p.Revision.IsJob() })
	for _, p := range leaving {
		a.Retire(p, Replaced, StopDrain)
	}
	s.Wanted, s.Errored, s.RetryAt = atOnce || s.Occupied(), false, time.Time{}
	return leaving
}
