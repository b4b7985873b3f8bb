package fleet

import (
	"errors"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/store"
)

// snapshot saves the present list of apps, for `gpm save`.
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
	}
	if err := store.WriteSnapshot(f.home(), apps); err != nil {
		return err
	}
	message := "the snapshot of " + time.Now().Format(time.DateTime) + " has " + events.Plural(len(apps), "app")
	report(ipc.Progress{App: "gpm", Message: message})
	return nil
}

func (f *Fleet) addFromSnapshot() {
	if f.daemon.Ephemeral() {
		return
	}
	f.storeFaults.note(store.LoadSnapshot(f.home(), func(saved *model.Saved) {
		f.dispatching.Lock()
		defer f.dispatching.Unlock()
		if !f.renaming.has(saved.Name()) && !f.hasRenamed(saved) {
			f.addDormant(saved)
		}
	}))
}
