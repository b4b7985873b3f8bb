package fleet

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/store"
)

// A rename stops the app, saves the renamed app, deletes the old app, moves the log and the crash records, and starts
// the renamed app.
// If the daemon dies meanwhile and the old app still exists, the next daemon undoes the rename.
// Otherwise the next daemon completes the rename.

// reservedNames has both names of each rename that is under way. It is safe for concurrent use.
type reservedNames struct{ names sync.Map }

func (r *reservedNames) has(name string) bool {
	_, has := r.names.Load(name)
	return has
}

// any returns one of the names, or "" if there is none.
func (r *reservedNames) any() string {
	for name := range r.names.Range {
		return fmt.Sprint(name)
	}
	return ""
}

func isRename(steps []*step) bool { return len(steps) == 1 && steps[0].newName != "" }

// newName returns the name that a command gives to its targets, if it gives one.
func newName(command *ipc.Command) (name string, given bool) {
	var spec ipc.Spec
	settings := only(command.Changes, "name")
	// An invalid name is reported later, with the other settings.
	_ = spec.Apply(settings)
	return spec.Name, len(settings) > 0 && len(command.Targets) > 0
}

// checkRename returns an error if the app cannot take the new name.
func (f *Fleet) checkRename(d deployment, m match, name string) error {
	spec := m.app.View().Revision.Spec
	spec.Name = name
	needsIt := func(a *app.App) bool { return slices.Contains(a.View().Revision.Spec.DependsOn, m.app.Name) }
	apps := f.apps.all()
	switch dependent := slices.IndexFunc(apps, needsIt); {
	case d.verb != ipc.Restart:
		return errors.New("a rename stops the app; use `gpm restart` with --name")
	case d.several || len(d.command.Apps) > 0:
		return errors.New("a name is one app's; give one app, or no --name")
	case f.renaming.has(m.app.Name):
		return errRenaming
	case f.inUse(name):
		return fmt.Errorf("the name %q is in use; choose another, or delete that app first", name)
	case dependent >= 0:
		return fmt.Errorf("%s depends on it by this name; take it out of that app's depends_on first",
			apps[dependent].Name)
	}
	return spec.Validate()
}

var errRenaming = errors.New("a rename to or from this name is under way; try again when it has ended")

// rename runs a restart that also renames the app, and returns a function that waits for the result.
func (f *Fleet) rename(restart *step, command *ipc.Command, report func(ipc.Progress)) func() *ipc.Result {
	f.renaming.names.Store(restart.Name, nil)
	f.renaming.names.Store(restart.newName, nil)
	var renamed *rollout.Renamed
	stopOptions := only(command.Changes, stopOptionKeys...)
	ending := stepFor(restart.app, rollout.WithStopOptions(stopOptions, func(r *rollout.Runner) (err error) {
		renamed, err = r.Rename(restart.newName, f.saveRenamed)
		return err
	}))
	f.dispatch([]*step{ending}, ipc.Restart, report)
	result := make(chan *ipc.Result, 1)
	go func() {
		<-ending.Ended()
		f.moveRecords(ending, renamed, restart.newName, report)
		steps, err := f.startRenamed(ending, renamed, restart, report)
		if err != nil {
			result <- f.result([]*step{ending}, []*ipc.Error{events.Failure(restart.Name, err)})
		} else {
			result <- f.result(steps, awaitAsAsked(steps, command))
		}
	}()
	return func() *ipc.Result { return <-result }
}

func (f *Fleet) saveRenamed(renamed model.Saved) error {
	if f.daemon.Ephemeral() {
		return nil
	}
	return store.Write(f.home(), renamed)
}

// moveRecords gives the old app's log and crashes to the new name.
// If the rename has failed, moveRecords removes the renamed app's saved file instead.
func (f *Fleet) moveRecords(ending *step, renamed *rollout.Renamed, to string, report func(ipc.Progress)) {
	if renamed == nil {
		if !f.daemon.Ephemeral() {
			f.storeFaults.note(store.Remove(f.home(), to))
		}
		return
	}
	ending.app.FlushAlerts(time.Now())
	if err := f.moveFiles(ending.Name, to); err != nil {
		report(ipc.Progress{App: to, Warning: true, Message: err.Error()})
	}
	if file := renamed.Revision().File; file != "" {
		const outdated = "%s still calls it %s; change that, or the file will add the app again"
		message := fmt.Sprintf(outdated, file, ending.Name)
		report(ipc.Progress{App: to, Warning: true, Message: message})
	}
}

// startRenamed adds the renamed app, and queues the restart on that app.
func (f *Fleet) startRenamed(
	ending *step, renamed *rollout.Renamed, restart *step, report func(ipc.Progress),
) ([]*step, error) {
	f.dispatching.Lock()
	defer f.dispatching.Unlock()
	f.renaming.names.Delete(restart.Name)
	f.renaming.names.Delete(restart.newName)
	if renamed == nil {
		return nil, ending.Failure()
	}
	if f.closing.Load() {
		return nil, errClosing
	}
	steps := []*step{stepFor(f.add(renamed.App), renamed.FirstScript(restart.Script))}
	// A missing dependency or a cycle must not keep the app down, so the app then starts without waiting.
	if ordered, err := f.withDependencies(steps, readinessStep); err == nil {
		steps = ordered
	}
	f.dispatch(steps, ipc.Restart, report)
	return steps, nil
}

func (f *Fleet) moveFiles(from, to string) error {
	if err := f.daemon.MoveRecords(from, to); err != nil {
		return fmt.Errorf("its log or its crashes stay under the name %s: %w", from, err)
	}
	return nil
}

// resumeRename completes or undoes a rename that a daemon's death has interrupted. saved is the renamed app.
// Call it after every other saved app has been added.
func (f *Fleet) resumeRename(saved *model.Saved) {
	former := f.apps.named(saved.Formerly)
	if former != nil && former.Created.Equal(saved.Created) {
		log.Printf("%s: it keeps its name, as the rename to %s was cut short", former.Name, saved.Name())
		f.storeFaults.note(store.Remove(f.home(), saved.Name()))
		return
	}
	if former == nil {
		f.storeFaults.note(f.moveFiles(saved.Formerly, saved.Name()))
	}
	state := saved.Dormant(&f.ids)
	state.OweStart()
	f.add(state).Wake()
}

// hasRenamed reports whether an app of the snapshot has another name now.
// A rename keeps the app's creation time and its ids.
func (f *Fleet) hasRenamed(old *model.Saved) bool {
	return slices.ContainsFunc(f.apps.all(), func(a *app.App) bool {
		return a.Created.Equal(old.Created) && slices.Contains(a.View().IDs, old.Slots[0].ID)
	})
}
