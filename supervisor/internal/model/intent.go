package model

import (
	"slices"
	"time"

	"gpm/ipc"
)

// These record what an operator wants.

// TakeCharge notes that the whole app is to run, with its files as they are now.
func (a *App) TakeCharge() {
	a.Unread = ""
	if a.FirstStart == StartNotAsked {
		a.FirstStart = StartOver
	}
	for _, s := range a.Slots {
		s.Halted, s.Dormant = false, nil
	}
}

// Halt stops the instances with these ids, or for nil all that runs, and returns the processes that go.
func (a *App) Halt(ids []int) (leaving Processes) {
	a.EndFirstStart()
	a.EndResurrect()
	slots := a.Slots.With(ids)
	for _, s := range slots {
		s.Wanted, s.Halted, s.Errored = false, true, false
		s.RetryAt, s.Dormant, s.Sleep = time.Time{}, nil, ""
	}
	if leaving = slots.Processes(); ids == nil {
		leaving = slices.Clone(a.Processes)
	}
	for _, p := range leaving {
		a.Retire(p, Stopped, min(StopDrain, time.Duration(p.Revision.Spec.DrainTimeout)))
	}
	return leaving
}

// SetStopOptions has processes stopped by these settings, over their own, until it is called with nil.
func (a *App) SetStopOptions(settings ipc.Settings) { a.stopOptions = settings }

// SetCountSource says who has chosen Count.
func (a *App) SetCountSource(source CountSource) { a.CountSource = source }

// SetLastReload says what the last reload did.
func (a *App) SetLastReload(effect ReloadEffect) { a.LastReload = effect }

// SetPaused says whether the proxy holds the app's requests.
func (a *App) SetPaused(paused bool) { a.Paused = paused }

// Touch notes the time of a change, before that is saved.
func (a *App) Touch() { a.Changed = a.Clock.Now }

// EndFirstStart ends the first start, however it has gone.
func (a *App) EndFirstStart() {
	if a.FirstStart == StartDue {
		a.FirstStart = StartOver
	}
}

// Delete ends an app that has no process left.
func (a *App) Delete() {
	a.ids.release(a.Slots)
	a.Slots, a.Count, a.Lifecycle = nil, 0, Deleted
}

// Watched reports whether changes to the app's files reload it.
func (a *App) Watched() bool {
	return len(a.Revision().Spec.Watch) > 0 && a.FirstStart != StartNotAsked && !a.Slots.Halted()
}

// SetUnread names the files that have changed, or none once they have been read.
func (a *App) SetUnread(files string) { a.Unread = files }
