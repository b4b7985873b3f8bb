package fleet

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/rollout"
)

// StopAll stops every app, and makes the fleet refuse further commands. The saved apps stay as they were.
func (f *Fleet) StopAll(report func(ipc.Progress)) {
	f.dispatching.Lock()
	f.closing.Store(true)
	f.dispatching.Unlock()
	var steps []*step
	for _, a := range f.apps.all() {
		// Do this before any app stops. Otherwise an interrupted start would save the app's dependents as stopped.
		a.KeepSaved()
		steps = append(steps, stepFor(a, (*rollout.Runner).Close))
	}
	stopInOrder(steps)
	f.dispatch(steps, ipc.Kill, report)
	for _, failure := range awaitFailures(steps) {
		report(ipc.Progress{App: failure.App, Warning: true, Message: failure.Message})
	}
	f.flushAlerts()
}

// flushAlerts waits briefly for alerts to be sent, such as the alert of the crash that ends `gpm runtime`.
func (f *Fleet) flushAlerts() {
	const timeout = 2 * time.Second
	by := time.Now().Add(timeout)
	for _, a := range f.apps.all() {
		a.FlushAlerts(by)
	}
}

// CloseIfIdle returns the name of an app that has a command under way.
// If there is no such app, CloseIfIdle makes the fleet refuse further commands, and calls last.
// If last fails, the fleet takes commands again.
func (f *Fleet) CloseIfIdle(last func() error) (busy string, _ error) {
	if busy, err := f.closeIfIdle(); busy != "" || err != nil {
		return busy, err
	}
	err := last()
	if err != nil {
		f.closing.Store(false)
	}
	return "", err
}

func (f *Fleet) closeIfIdle() (busy string, _ error) {
	f.dispatching.Lock()
	defer f.dispatching.Unlock()
	if f.closing.Load() {
		return "", errClosing
	}
	if name := f.renaming.any(); name != "" {
		return name, nil
	}
	for _, a := range f.apps.all() {
		if !a.Idle() {
			return a.Name, nil
		}
	}
	f.closing.Store(true)
	return "", nil
}

// Suspend ends every app's goroutine for good, at a moment when the keeper has the app's whole state.
// The apps' processes keep running.
func (f *Fleet) Suspend() {
	f.flushAlerts()
	for _, a := range f.apps.all() {
		a.Suspend()
	}
	for _, a := range f.apps.all() {
		a.HandOver()
	}
}
