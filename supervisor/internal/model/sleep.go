package model

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// sleep is why a wanted slot is empty, while gpm keeps its ports open. Only an app's one slot has any.
type sleep string

const (
	asleep sleep = "asleep"
	// waking lasts until a process is online, or the client has waited for listen_timeout.
	waking sleep = "rousing"
)

const (
	// Nobody waits for an instance that the load has made spare, so its clients may take their time.
	spareDrain = time.Hour
	// After this, one that falls asleep is taken to have a last client, and its successor starts beside it.
	lastClientWait = time.Second
)

// Asleep reports whether the app waits for a client.
func (a *App) Asleep() bool { return len(a.Slots) > 0 && a.Slots[0].Sleep == asleep }

// Resting reports whether it does, or is starting for one.
func (a *App) Resting() bool { return len(a.Slots) > 0 && a.Slots[0].Sleep != "" }

// Shed retires the last instance for want of load. If that is the only one, the app sleeps.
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

// followWaking ends it when the ports have been held for long enough.
func (a *App) followWaking(s *Slot) {
	if s.Sleep == waking && s.wokenAt.IsZero() {
		s.wokenAt = a.Clock.Now
	}
	limit := time.Duration(a.Revision().Spec.ListenTimeout)
	if s.Sleep == waking && (!s.Wanted || a.Clock.Reached(s.wokenAt.Add(limit))) {
		s.Sleep = ""
	}
	if s.Sleep != waking {
		s.wokenAt = time.Time{}
	}
}

// awaitsSleeper lets a process save its state, or let go of a lock, before the next one wakes.
func (a *App) awaitsSleeper(s *Slot) bool {
	return s.Processes.Any(func(p *Process) bool {
		if p.Cause != idle || p.StuckPID != 0 {
			return false
		}
		return p.Phase == stopping || !a.Clock.Reached(p.Deadline.Add(lastClientWait-spareDrain))
	})
}

// hurrySpares keeps the instances that the load has made spare from outlasting a deploy.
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

// RunsFilesOf reports whether a revision is not the current one, and yet in its folder.
func (a *App) RunsFilesOf(number int, folder string) bool {
	return number != a.Current && folder == a.Revision().Folder()
}
