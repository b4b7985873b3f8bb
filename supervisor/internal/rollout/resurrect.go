package rollout

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/words"
)

// Resurrect has the app go on as it was saved, and waits for one try of each instance.
// Its dependencies only order the starts: after a reboot, each app that has run is better off trying.
func (r *Runner) Resurrect(awaitDependencies func() (failed *ipc.Error, _ error)) error {
	if !r.app.BeginResurrect() {
		return nil
	}
	defer r.app.EndResurrect()
	if failed, err := awaitDependencies(); err != nil {
		return err
	} else if failed != nil && r.app.FirstStartDue {
		return r.HoldBack(failed)
	} else if err := r.warnOfUnenforced(); err != nil {
		return err
	} else if err := r.host.Throttle(); err != nil {
		return err
	}
	current := r.app.Revision()
	code, err := r.host.ReadCode(current)
	if err != nil {
		return err
	}
	woken := r.app.Slots.Revive()
	if r.app.FirstStartDue {
		return r.Deploy(PlainStart())
	} else if r.app.Asleep() {
		woken = r.sleepOn()
	}
	if len(woken) == 0 || r.task.Cancelled() != nil {
		return r.task.Cancelled()
	}
	r.app.Tell(events.Announce("starting %s of revision %d", words.Plural(len(woken), "instance"), r.app.Current))
	for _, s := range woken {
		s.Want()
	}
	r.app.CodeRead(current, code)
	r.app.Reconcile()
	started := slices.Clone(r.app.Processes)
	if err := r.awaitOneTry(woken); err != nil {
		return err
	}
	if p := started.First((*model.Process).Failed); p != nil {
		failure := *p.Failure
		failure.Outcome = r.app.Outcome()
		return &failure
	}
	return nil
}

// warnOfUnenforced is for an app that is to run as it was saved. The first look at the cgroup may wait for systemd.
func (r *Runner) warnOfUnenforced() error {
	current := r.app.Revision()
	if r.app.FirstStartDue || !r.app.Slots.Any((*model.Slot).SavedToRun) {
		return nil
	}
	var caveats []string
	err := r.host.Read(func() error {
		caveats = current.Unenforced()
		return nil
	})
	warnOf(r.app, caveats)
	return err
}
