package model

import (
	"slices"
	"time"

	"gpm/ipc"
)

// This file has the transitions that record what an operator wants.

// TakeCharge notes that a command is about to run the whole app, with its files as they are now.
func (a *App) TakeCharge() {
	a.Unread = ""
	if a.FirstStart == StartNotAsked {
		a.FirstStart = StartOver
	}
	for _, s := range a.Slots {
		s.Halted, s.Dormant = false, nil
	}
}

// Halt stops the instances with these ids, or every process if ids is nil. It returns the processes that it retires.
func (a *App) Halt(ids []int) (leaving Processes) {
	a.EndFirstStart()
	a.EndResurrect()
	slots := a.Slots.With(ids)
	for _, s := range slots {
		s.Wanted, s.Halted, s.Errored = false, true, false
		s.RetryAt = time.Time{}
		s.Dormant = nil
		s.Sleep = ""
	}
	leaving = slots.Processes()
	if ids == nil {
		leaving = slices.Clone(a.Processes)
	}
	for _, p := range leaving {
		a.Retire(p, Stopped, min(StopDrain, time.Duration(p.Revision.Spec.DrainTimeout)))
	}
	return leaving
}

// SetStopOptions overrides the stop options of every process, until it is called with nil.
func (a *App) SetStopOptions(settings ipc.Settings) { a.stopOptions = settings }

// SetCountSource says who has chosen Count.
func (a *App) SetCountSource(source CountSource) { a.CountSource = source }

// SetLastReload says what the last reload did.
func (a *App) SetLastReload(effect ReloadEffect) { a.LastReload = effect }

// SetPaused says whether the proxy holds the app's requests.
func (a *App) SetPaused(paused bool) { a.Paused = paused }

// Touch notes that the app has changed now. Call it before the change is saved.
func (a *App) Touch() { a.Changed = a.Clock.Now }

// EndFirstStart notes that the first start is over, whether it has passed or failed.
func (a *App) EndFirstStart() {
	if a.FirstStart == StartDue {
		a.FirstStart = StartOver
	}
}

// Delete ends an app that has no process left.
func (a *App) Delete() {
	a.ids.release(a.Slots)
	a.Slots, a.Count = nil, 0
	a.Lifecycle = Deleted
}

// Watched reports whether changes to the app's files reload it.
func (a *App) Watched() bool {
	return len(a.Revision().Spec.Watch) > 0 && a.FirstStart != StartNotAsked && !a.Slots.Halted()
}

// SetUnread notes the watched files that have changed. The empty text means that a reload has read them.
func (a *App) SetUnread(files string) { a.Unread = files }
