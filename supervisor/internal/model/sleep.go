package model

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// sleep is the state of an app that has scaled to zero: its only slot is wanted but empty, and gpm keeps its ports
// open.
// The empty value means awake.
type sleep string

const (
	asleep sleep = "asleep"
	// waking lasts until a process is online, or the client has waited for listen_timeout.
	waking sleep = "rousing"
)

const (
	// spareDrain is the drain of an instance that autoscaling removes. No command waits for that, so it can be long.
	spareDrain = time.Hour
	// lastClientWait is how long a wake waits for the last process to drain. Then the new process starts beside it.
	lastClientWait = time.Second
)

// Asleep reports whether the app has scaled to zero, and waits for a client.
func (a *App) Asleep() bool { return len(a.Slots) > 0 && a.Slots[0].Sleep == asleep }

// Resting reports whether the app is asleep or waking.
func (a *App) Resting() bool { return len(a.Slots) > 0 && a.Slots[0].Sleep != "" }

// Shed retires the last instance because the load is low. If the app has no other instance, the app falls asleep.
func (a *App) Shed() {
	if a.Count > 1 {
		a.Count--
		if a.Trial != nil {
			a.Trial.Count = a.Count
		}
		a.trim(idle, spareDrain)
		return
	}
	for _, p := range a.Slots[0].Processes {
		a.Retire(p, idle, spareDrain)
	}
	a.Slots[0].Sleep = asleep
}

// Wake has the restart policy start an app that is asleep.
func (a *App) Wake(reason string) {
	if a.Asleep() {
		a.Slots[0].Sleep = waking
		a.Tell(events.LoggedEvent(ipc.EventScaled, "waking: %s", reason))
	}
}

// followWaking ends the state waking once clients have waited for limit, or the slot is no longer wanted.
func (s *Slot) followWaking(clock *Clock, limit time.Duration) {
	if s.Sleep == waking && s.wokenAt.IsZero() {
		s.wokenAt = clock.Now
	}
	if s.Sleep == waking && (!s.Wanted || clock.Reached(s.wokenAt.Add(limit))) {
		s.Sleep = ""
	}
	if s.Sleep != waking {
		s.wokenAt = time.Time{}
	}
}

// awaitsIdleProcess reports whether a new process must wait for a process that autoscaling has retired.
// The wait lets the old process save its state, or release a lock.
func (s *Slot) awaitsIdleProcess(clock *Clock) bool {
	return s.Processes.Any(func(p *Process) bool {
		if p.Cause != idle || p.StuckPID != 0 {
			return false
		}
		return p.Phase == stopping || !clock.Reached(p.Deadline.Add(lastClientWait-spareDrain))
	})
}

// hurrySpares cuts the long drains of the instances that autoscaling has retired, so that they do not outlast a deploy.
func (a *App) hurrySpares() {
	for _, p := range a.Processes {
		if p.Cause == idle && p.Number != a.Current {
			a.Retire(p, idle, time.Duration(a.Revision().Spec.DrainTimeout))
		}
	}
}

// FilesInDoubt reports whether the last deploy has failed in the folder that the next process would start from.
func (a *App) FilesInDoubt() bool {
	last := a.History.Last()
	return last.Outcome == ipc.Failed && a.RunsFilesOf(last.Revision, last.Release)
}

// RunsFilesOf reports whether a revision other than the current revision was deployed to the current revision's folder.
func (a *App) RunsFilesOf(number int, folder string) bool {
	return number != a.Current && folder == a.Revision().Folder()
}
