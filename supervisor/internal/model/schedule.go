package model

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// KeepTime carries out schedule and cron_restart, and returns the slots that are due to reload.
// While a command runs, which busy says, a due run waits.
// The time of the next run is stored before this run begins, so no later daemon repeats this run.
func (a *App) KeepTime(busy bool) (due Slots) {
	r := a.Revision()
	if r.Cron() == "" || a.Slots.Halted() || r.IsJob() && (a.FirstStart == StartNotAsked || !a.Proven) {
		a.NextRun = time.Time{}
		return nil
	}
	// Cron goes by the wall clock. The wall clock can be set, and runs on while the machine is suspended, so the alarm
	// below is never more than a minute away.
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
			} else { // PM2 users run jobs this way: cron_restart starts a stopped app.
				s.Want()
			}
		}
	case len(s.Processes) > 0:
		p := s.Processes[0]
		const skipping = "skipping this run, as pid %d is still at the last"
		a.tellOf(p, events.LoggedEvent(ipc.EventJobOverran, skipping, p.Root.PID))
	default:
		s.Wanted, s.Errored = true, false
	}
	return due
}

// Schedule sets the next run of the current revision, which is a job. It returns the processes that it retires.
// A run in progress goes on, unless atOnce asks for a new run now.
func (a *App) Schedule(atOnce bool) (leaving Processes) {
	a.Proven = true
	a.NextRun = a.Revision().NextRun(a.Clock.Now.Round(0))
	s := a.Slots[0]
	leaving = s.Processes.Where(func(p *Process) bool { return atOnce || !p.Revision.IsJob() })
	for _, p := range leaving {
		a.Retire(p, Replaced, StopDrain)
	}
	s.Wanted = atOnce || s.Occupied()
	s.Errored = false
	s.RetryAt = time.Time{}
	return leaving
}
