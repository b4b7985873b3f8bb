package model

import "gpm/supervisor/internal/revision"

// Everything that an app has is stored under its name. So a rename ends the app, and a new app goes on in its place.

// BeginRename stops the app, and returns the processes that it retires. On disk, the app stays as it was before.
func (a *App) BeginRename() Processes {
	saved := a.Saved()
	for _, s := range a.Slots {
		s.vacated = s.Occupied()
	}
	leaving := a.Halt(nil)
	for index := range saved.Slots {
		a.Slots[index].Dormant = &saved.Slots[index]
	}
	a.Lifecycle = Renaming
	return leaving
}

// CancelRename starts an app again that was stopped for a rename.
func (a *App) CancelRename() {
	if a.Lifecycle != Renaming {
		return
	}
	a.Lifecycle = Listed
	for _, s := range a.Slots {
		s.vacated = false
	}
	for _, s := range a.Slots.Revive() {
		s.Want()
	}
}

// Renamed returns the app under another name, with its ids, history and counters. The new app's first start is due.
func (a *App) Renamed(name string) *App {
	renamed := &App{Durable: a.Durable, Revisions: map[int]*revision.Revision{}, Incidents: a.Incidents, ids: a.ids}
	for number, r := range a.Revisions {
		renamed.Revisions[number] = r.Named(name)
	}
	for _, s := range a.Slots {
		same := *s
		same.Processes = nil
		renamed.Slots = append(renamed.Slots, &same)
	}
	renamed.OweStart()
	return renamed
}

// OweStart marks the first start as due, so that this daemon or a later daemon starts the app.
func (a *App) OweStart() {
	a.FirstStart = StartDue
	a.TakeCharge()
}

// FinishRename deletes the old app. The renamed app keeps the ids.
func (a *App) FinishRename() {
	a.Slots, a.Count = nil, 0
	a.Lifecycle = Deleted
}
