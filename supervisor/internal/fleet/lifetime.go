package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/store"
)

// A daemon that answers should miss no change to a file, but a huge tree must not hold it up.
const adoptedWatchWait = time.Second

// Restore reads the apps that the keeper holds, and acts on nothing. What it returns has them go on.
func (f *Fleet) Restore(entries map[store.Key]app.Entries) (resume func(), _ error) {
	keys := slices.Collect(maps.Keys(entries))
	resumes, faults := make([]func(), len(keys)), make([]error, len(keys))
	actor.Split(len(keys), func(from, to int) {
		for i := from; i < to; i++ {
			if resumes[i], faults[i] = f.restore(entries[keys[i]]); faults[i] != nil {
				faults[i] = fmt.Errorf("cannot adopt app %s: %w", keys[i], faults[i])
			}
		}
	})
	return func() {
		actor.Split(len(resumes), func(from, to int) {
			for _, resume := range resumes[from:to] {
				resume()
			}
		})
		by := time.Now().Add(adoptedWatchWait)
		for _, a := range f.apps.all() {
			a.AwaitWatch(by)
		}
		go f.daemon.SampleRegularly(f.apps.all)
	}, cmp.Or(faults...)
}

func (f *Fleet) restore(entries app.Entries) (resume func(), _ error) {
	a, resume, err := f.daemon.Restore(entries, &f.ids)
	if a != nil {
		f.apps.add(a)
	}
	return resume, err
}

// Load lists the saved apps that the keeper does not hold, and starts none.
func (f *Fleet) Load() {
	var held []string
	for _, a := range f.apps.all() {
		held = append(held, a.Name)
	}
	if f.daemon.Ephemeral() {
		return
	}
	var renamed []*model.Saved
	f.damage.note(store.Load(f.home(), held, func(saved *model.Saved) {
		if saved.Formerly == "" {
			f.addDormant(saved)
		} else {
			renamed = append(renamed, saved)
		}
	})...)
	for _, saved := range renamed {
		f.resumeRename(saved)
	}
}

func (f *Fleet) addDormant(saved *model.Saved) {
	if f.apps.named(saved.Name()) == nil {
		f.add(saved.Dormant(&f.ids)).Wake()
	}
}

func (f *Fleet) addFromSnapshot() {
	if f.daemon.Ephemeral() {
		return
	}
	f.damage.note(store.LoadSnapshot(f.home(), func(saved *model.Saved) {
		f.dispatching.Lock()
		defer f.dispatching.Unlock()
		if !f.renaming.has(saved.Name()) && !f.hasRenamed(saved) {
			f.addDormant(saved)
		}
	}))
}

// SpecOf returns the settings of the app with a key, or the defaults.
func (f *Fleet) SpecOf(key store.Key) ipc.Spec {
	for _, a := range f.apps.all() {
		if store.KeyOf(a.Name) == key {
			return a.View().Revision.Spec
		}
	}
	return ipc.DefaultSpec()
}

// ResumeStarts takes up the first starts and the resurrect that the last daemon had accepted, and not begun.
func (f *Fleet) ResumeStarts(resurrect bool) {
	f.dispatching.Lock()
	defer f.dispatching.Unlock()
	var owed []*step
	for _, a := range f.apps.all() {
		v := a.View()
		resurrect = resurrect || v.Resurrecting
		if v.FirstStartDue && !v.Halted {
			owed = append(owed, stepFor(a, func(r *rollout.Runner) error { return r.Deploy(r.PlainStart()) }))
		}
	}
	unheard := func(ipc.Progress) {}
	if resurrect {
		f.dispatch(f.resurrections(), ipc.Resurrect, unheard)
	}
	if steps, err := f.withDependencies(owed, implied); err != nil {
		log.Print(err)
	} else {
		f.dispatch(steps, ipc.Start, unheard)
	}
}

// snapshot saves the list as it is now.
func (f *Fleet) snapshot(force bool, report func(ipc.Progress)) error {
	if f.daemon.Ephemeral() {
		return errors.New("`gpm runtime` saves nothing; its apps are those of its command line")
	}
	f.saving.Lock()
	defer f.saving.Unlock()
	apps := []model.Saved{}
	for _, a := range f.apps.all() {
		if saved, exists := a.Saved(); exists {
			apps = append(apps, saved)
		}
	}
	if len(apps) == 0 && !force {
		return errors.New("there is no app to save; --force empties the snapshot")
	} else if err := store.WriteSnapshot(f.home(), apps); err != nil {
		return err
	}
	message := "the snapshot of " + time.Now().Format(time.DateTime) + " has " + events.Plural(len(apps), "app")
	report(ipc.Progress{App: "gpm", Message: message})
	return nil
}

// StopAll takes no further command, and leaves the saved list as it was.
func (f *Fleet) StopAll(report func(ipc.Progress)) {
	f.dispatching.Lock()
	f.closing.Store(true)
	f.dispatching.Unlock()
	var steps []*step
	for _, a := range f.apps.all() {
		a.KeepSaved() // before any stops, as one app's interrupted start would hold its dependents back
		steps = append(steps, stepFor(a, (*rollout.Runner).Close))
	}
	stopInOrder(steps)
	f.dispatch(steps, ipc.Kill, report)
	for _, failure := range awaitFailures(steps) {
		report(ipc.Progress{App: failure.App, Warning: true, Message: failure.Message})
	}
	f.flushAlerts()
}

// flushAlerts lets the alert of a last crash leave, as when that ends `gpm runtime`.
func (f *Fleet) flushAlerts() {
	const patience = 2 * time.Second
	by := time.Now().Add(patience)
	for _, a := range f.apps.all() {
		a.FlushAlerts(by)
	}
}

// CloseIfIdle names an app that has a command under way. If none has, and last succeeds, it takes no further command.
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

// Suspend stops every app for good, at a moment when the keeper has all that it knows.
func (f *Fleet) Suspend() {
	f.flushAlerts()
	for _, a := range f.apps.all() {
		a.Suspend()
	}
	for _, a := range f.apps.all() {
		a.HandOver()
	}
}
