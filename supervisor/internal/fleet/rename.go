package fleet

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/store"
)

// A rename stops the app, saves its heir, ends the app, moves its files, and starts the heir.
// A new daemon undoes one whose app still exists, and completes any other.

// newName returns the name that a command gives to its targets, if it gives one.
func newName(command *ipc.Command) (name string, given bool) {
	var spec ipc.Spec
	settings := only(command.Changes, "name")
	_ = spec.Apply(settings) // It is checked with the rest.
	return spec.Name, len(settings) > 0 && len(command.Targets) > 0
}

// checkRename refuses what cannot take a new name.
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
	case f.renaming[m.app.Name]:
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

// rename begins one in place of a restart, and returns what waits for its result.
func (f *Fleet) rename(restart *job, command *ipc.Command, report func(ipc.Progress)) func() *ipc.Result {
	from, to := restart.app.Name, restart.renames
	f.renaming[from], f.renaming[to] = true, true
	var heir *rollout.Heir
	stopOptions := only(command.Changes, stopOptionKeys...)
	ending := jobFor(restart.app, rollout.WithStopOptions(stopOptions, func(r *rollout.Runner) (err error) {
		heir, err = r.Bequeath(to, f.saveHeir)
		return err
	}))
	f.dispatch([]*job{ending}, "", report)
	result := make(chan *ipc.Result, 1)
	go func() {
		<-ending.ended
		jobs, err := f.succeed(ending, heir, restart, report)
		if err != nil {
			result <- f.result([]*job{ending}, []*ipc.Error{events.Failure(from, err)})
		} else {
			result <- f.result(jobs, failuresOf(jobs, !command.NoWait))
		}
	}()
	return func() *ipc.Result { return <-result }
}

func (f *Fleet) saveHeir(heir model.Saved) error {
	if f.daemon.Ephemeral() {
		return nil
	}
	return store.Write(f.home(), heir)
}

// succeed adds the heir of an app whose part has ended, and has it do the restart.
func (f *Fleet) succeed(ending *job, heir *rollout.Heir, restart *job, report func(ipc.Progress)) ([]*job, error) {
	f.admitting.Lock()
	defer f.admitting.Unlock()
	from, to := ending.app.Name, restart.renames
	delete(f.renaming, from)
	delete(f.renaming, to)
	if heir == nil {
		if !f.daemon.Ephemeral() {
			f.noteDamage(store.Remove(f.home(), to))
		}
		return nil, ending.failure
	} else if f.closing {
		return nil, errClosing
	}
	ending.app.FinishTelling(time.Now())
	if err := f.moveFiles(from, to); err != nil {
		report(ipc.Progress{App: to, Warning: true, Message: err.Error()})
	}
	if file := heir.Revision().File; file != "" {
		message := fmt.Sprintf("%s still calls it %s; change that, or the file will add the app again", file, from)
		report(ipc.Progress{App: to, Warning: true, Message: message})
	}
	jobs := []*job{jobFor(f.add(heir.App), heir.Succeed(restart.script))}
	if ordered, err := f.withDependencies(jobs, implied); err == nil { // One that has gone must not keep it down.
		jobs = ordered
	}
	f.dispatch(jobs, "", report)
	return jobs, nil
}

func (f *Fleet) moveFiles(from, to string) error {
	if err := f.daemon.MoveRecords(from, to); err != nil {
		return fmt.Errorf("its log or its crashes stay under the name %s: %w", from, err)
	}
	return nil
}

// resumeRename takes an heir that no daemon has added. It comes after every other saved app.
func (f *Fleet) resumeRename(heir *model.Saved) {
	former := f.apps.named(heir.Formerly)
	if former != nil && former.Created.Equal(heir.Created) {
		log.Printf("%s: it keeps its name, as the rename to %s was cut short", former.Name, heir.Name())
		f.noteDamage(store.Remove(f.home(), heir.Name()))
		return
	} else if former == nil {
		f.noteDamage(f.moveFiles(heir.Formerly, heir.Name()))
	}
	state := heir.Dormant(&f.ids)
	state.OweStart()
	f.add(state).Wake()
}

// hasRenamed reports whether an app of the snapshot goes by another name now.
func (f *Fleet) hasRenamed(old *model.Saved) bool {
	return slices.ContainsFunc(f.apps.all(), func(a *app.App) bool {
		if !a.Created.Equal(old.Created) {
			return false
		}
		now, _ := a.Saved()
		return now.Renamed
	})
}
