package model

import "gpm/supervisor/internal/revision"

// An app's name is the key to all that the app has. So a rename ends the app, and a new app goes on in its place.

// BeginRename stops the app, which stays saved as it ran. It returns the processes that go.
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

// CancelRename has an app that was stopped for a rename go on as it was.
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

// OweStart has this daemon or any later one start the app.
func (a *App) OweStart() {
	a.FirstStart = StartDue
	a.TakeCharge()
}

// FinishRename deletes the old app. The renamed app keeps the ids.
func (a *App) FinishRename() { a.Slots, a.Count, a.Lifecycle = nil, 0, Deleted }
