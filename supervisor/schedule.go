package supervisor

import (
	"slices"
	"time"
)

// keepTime carries out schedule and cron_restart. A run is stored as due before it begins, so no daemon repeats it.
func (a *app) keepTime() {
	r := a.current()
	if r.Cron() == "" || a.halted() || r.IsJob() && (!a.Begun || !a.Proven) {
		a.NextRun = time.Time{}
		return
	}
	// Cron times are the wall clock's, which can be set, and runs on while a timer is suspended.
	wall := a.now.Round(0)
	if a.NextRun.IsZero() {
		a.NextRun = r.NextRun(wall)
	}
	if !wall.Before(a.NextRun) {
		if len(a.tasks) > 0 {
			return
		}
		if a.NextRun = r.NextRun(wall); r.IsJob() {
			a.runJob()
		} else {
			a.reloadOnTime()
		}
		a.lookAgainAt(a.now)
	}
	a.lookAgainAt(a.now.Add(min(a.NextRun.Sub(wall), time.Minute)))
}

func (a *app) runJob() {
	if s := a.Slots[0]; len(s.processes) > 0 {
		a.noteOfApp("skipping this run, as pid %d is still at the last", s.processes[0].root.PID)
	} else {
		s.Wanted, s.Errored = true, false
	}
}

// reloadOnTime also starts the instances that have ended by themselves, which is how PM2 runs jobs.
func (a *app) reloadOnTime() {
	a.noteOfApp("it is time for cron_restart")
	var running []*slot
	for _, s := range unhalted(a.Slots) {
		if s.occupant() != nil {
			running = append(running, s)
		} else {
			s.want()
		}
	}
	if running != nil {
		a.replaceUnasked(running, "cron_restart", func(error) {})
	}
}

// schedule deploys a job, which starts nothing unless it is to run at once. Otherwise a run in progress goes on.
func (r *rollout) schedule(atOnce bool) error {
	r.settle()
	r.Proven, r.NextRun = true, r.next.NextRun(r.now.Round(0))
	s := r.Slots[0]
	leaving := slices.DeleteFunc(slices.Clone(s.processes), func(p *process) bool { return p.revision.IsJob() && !atOnce })
	for _, p := range leaving {
		r.retire(p, "replaced", stopDrain)
	}
	s.Wanted, s.Errored, s.RetryAt = atOnce || s.occupant() != nil, false, time.Time{}
	if err := r.awaitGone(leaving); err != nil {
		return err
	}
	r.ports.CloseUnused()
	if atOnce {
		r.say(nil, "running now")
	}
	r.announce("scheduled; the next run is at %s", r.NextRun.Format("2006-01-02 15:04:05 MST"))
	return nil
}
