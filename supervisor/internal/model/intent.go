package model

import (
	"slices"
	"time"

	"gpm/ipc"
)

// These record what an operator wants.

// TakeCharge notes that the whole app is to run, with its files as they are now.
func (a *App) TakeCharge() {
	a.Begun, a.Unread = true, ""
	for _, s := range a.Slots {
		s.Halted, s.Dormant = false, nil
	}
}

// Halt stops the instances with these ids, or for nil all that runs, and returns the processes that go.
func (a *App) Halt(ids []int) (leaving Processes) {
	a.FirstStartDue, a.Resurrecting = false, false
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

// SetScaled says whether Count outlasts a reload.
func (a *App) SetScaled(scaled bool) { a.Scaled = scaled }

// SetSkipped says whether the last reload has left the app alone.
func (a *App) SetSkipped(skipped bool) { a.Skipped = skipped }

// SetPaused says whether the proxy holds the app's requests.
func (a *App) SetPaused(paused bool) { a.Paused = paused }

// Touch notes the time of a change, before that is saved.
func (a *App) Touch() { a.Changed = a.Clock.Now }

// EndFirstStart ends the first start, however it has gone.
func (a *App) EndFirstStart() { a.FirstStartDue = false }

// Delete ends an app that has no process left.
func (a *App) Delete() {
	a.ids.release(a.Slots)
	a.Slots, a.Count, a.deleted = nil, 0, true
}

// Watched reports whether changes to the app's files reload it.
func (a *App) Watched() bool {
	return len(a.Revision().Spec.Watch) > 0 && a.Begun && !a.Slots.Halted()
}

// SetUnread names the files that have changed, or none once they have been read.
func (a *App) SetUnread(files string) { a.Unread = files }
