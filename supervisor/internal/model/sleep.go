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
	// rousing lasts until a process is online, or has failed.
	rousing sleep = "rousing"
)

// Asleep reports whether the app waits for a client.
func (a *App) Asleep() bool { return len(a.Slots) > 0 && a.Slots[0].Sleep == asleep }

// Resting reports whether it does, or is starting for one.
func (a *App) Resting() bool { return len(a.Slots) > 0 && a.Slots[0].Sleep != "" }

// Doze retires the one instance, and returns its processes.
func (a *App) Doze(reason string) (leaving Processes) {
	s := a.Slots[0]
	s.Sleep, leaving = asleep, append(leaving, s.Processes...)
	a.Tell(events.Record(ipc.EventScaled, "sleeping: %s", reason))
	for _, p := range leaving {
		a.Retire(p, Idle, time.Duration(p.Revision.Spec.DrainTimeout))
	}
	return leaving
}

// Rouse has the restart policy start an app that is asleep.
func (a *App) Rouse(reason string) {
	if a.Asleep() {
		a.Slots[0].Sleep = rousing
		a.Tell(events.Record(ipc.EventScaled, "waking: %s", reason))
	}
}
