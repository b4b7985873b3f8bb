package rollout

import "gpm/supervisor/internal/events"

// wake wakes a sleeping app, and returns once the app serves or has failed to start.
func (r *Runner) wake(reason string) error {
	if !r.app.Resting() {
		return nil
	}
	r.app.Wake(reason)
	return r.awaitOneTry(r.app.Slots[:1])
}

// resumeSleep opens the ports of an app that was saved while it slept.
// If the app has to wake after all, resumeSleep returns the slot to start.
func (r *Runner) resumeSleep() (started slots) {
	if err := r.machine.OpenPorts(r.app.Revision()); err != nil {
		r.app.Wake(err.Error())
	}
	if !r.app.Asleep() {
		return r.app.Slots[:1]
	}
	r.app.Tell(events.ToBoth("sleeping until a client comes"))
	return nil
}

// wakeAfterFailedDeploy wakes an autoscaled app after a deploy in place has failed.
// A later wake would run the same files, so broken files should fail now, while the operator is watching.
func (r *rollout) wakeAfterFailedDeploy() {
	if !r.app.Revision().Ranged() || !r.app.RunsFilesOf(r.next.Number, r.next.Folder()) {
		return
	}
	const stays = "a new instance would run the same files, so it neither shrinks nor sleeps until a reload succeeds"
	r.app.Tell(events.Warning(stays))
	// Even after a cancellation, the caller reports the app's state as it is.
	_ = r.runner.wake("its reload has failed")
}
