package rollout

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// Resurrect starts the app as it was saved, and waits for one try of each instance.
// An app that has run before starts even if a dependency has failed, because after a reboot a try is better than none.
func (r *Runner) Resurrect(awaitDependencies func() (failed *ipc.Error, _ error)) error {
	if !r.app.BeginResurrect() {
		return nil
	}
	defer r.app.EndResurrect()
	failed, err := awaitDependencies()
	if err != nil {
		return err
	}
	if failed != nil && r.app.FirstStart == model.StartDue {
		return r.HoldBack(failed)
	}
	if r.app.FirstStart != model.StartDue && r.app.Slots.Any((*model.Slot).SavedToRun) {
		if err := r.warnOfUnenforced(r.app.Revision()); err != nil {
			return err
		}
	}
	if err := r.machine.Throttle(); err != nil {
		return err
	}
	current := r.app.Revision()
	code, err := r.machine.ReadCode(current)
	if err != nil {
		return err
	}
	woken := r.app.Slots.Revive()
	if r.app.FirstStart == model.StartDue {
		return r.Deploy(r.PlainStart())
	}
	if r.app.Asleep() {
		woken = r.resumeSleep()
	}
	if len(woken) == 0 || r.task.Cancelled() != nil {
		return r.task.Cancelled()
	}
	r.app.Tell(events.ToBoth("starting %s of revision %d", events.Plural(len(woken), "instance"), r.app.Current))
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

// warnOfUnenforced names the limits that this daemon cannot apply. The first look at the cgroup may wait for systemd.
func (r *Runner) warnOfUnenforced(of *revision.Revision) error {
	if spec := &of.Spec; spec.MaxMemory == 0 && spec.MaxCPU == 0 && spec.Nice == 0 && spec.MaxOpenFiles == 0 {
		return nil
	}
	var caveats []string
	files := r.machine.Files()
	err := r.machine.Read(func() error {
		caveats = files.Unenforced(of)
		return nil
	})
	warnOf(r.app, caveats)
	return err
}
