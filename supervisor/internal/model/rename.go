package model

import "gpm/supervisor/internal/revision"

// An app's name is the key to all that it has, so a rename ends the app, and an heir goes on in its place.

// Shelve stops the app, which stays saved as it ran, and returns the processes that go.
func (a *App) Shelve() Processes {
	saved := a.Saved()
	for _, s := range a.Slots {
		s.vacated = s.Occupied()
	}
	leaving := a.Halt(nil)
	for index := range saved.Slots {
		a.Slots[index].Dormant = &saved.Slots[index]
	}
	a.Shelved = true
	return leaving
}

// Unshelve has a shelved app go on as it was.
func (a *App) Unshelve() {
	if !a.Shelved {
		return
	}
	a.Shelved = false
	for _, s := range a.Slots {
		s.vacated = false
	}
	for _, s := range a.Slots.Revive() {
		s.Want()
	}
}

// Heir returns a shelved app under another name, with its ids, history and counters. Its first start is due.
func (a *App) Heir(name string) *App {
	heir := &App{Durable: a.Durable, Revisions: map[int]*revision.Revision{}, Incidents: a.Incidents, ids: a.ids}
	for number, r := range a.Revisions {
		heir.Revisions[number] = r.Named(name)
	}
	for _, s := range a.Slots {
		same := *s
		same.Processes, heir.Slots = nil, append(heir.Slots, &same)
	}
	heir.Renamed = true
	heir.OweStart()
	return heir
}

// OweStart has any daemon start the app.
func (a *App) OweStart() {
	a.FirstStartDue = true
	a.TakeCharge()
}

// Abdicate ends a shelved app, and leaves its ids to its heir.
func (a *App) Abdicate() { a.Slots, a.Count, a.deleted = nil, 0, true }
