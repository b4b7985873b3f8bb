package rollout

import (
	"errors"
	"fmt"

	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
)

// Renamed is an app under its new name. None of its instances runs yet.
type Renamed struct {
	*model.App
	formerName string
	// ran is set if the app was running under its former name.
	ran bool
}

// Rename stops the app, calls save to write the renamed app to disk, and deletes the old app.
// After an error, the old app goes on as it was.
func (r *Runner) Rename(name string, save func(model.Saved) error) (*Renamed, error) {
	if r.app.Paused {
		return nil, errors.New("a rename would drop the requests that it holds; `gpm resume` it first")
	}
	if err := r.save(); err != nil {
		return nil, err
	}
	ran := r.app.Slots.Wanted()
	defer r.app.CancelRename()
	if err := r.awaitGone(r.app.BeginRename()); err != nil {
		return nil, err
	}
	if err := r.machine.ClosePorts(); err != nil {
		return nil, err
	}
	renamed := r.app.Renamed(name)
	saved := renamed.Saved()
	saved.Formerly = r.app.Name()
	if err := r.machine.Read(func() error { return save(saved) }); err != nil {
		return nil, fmt.Errorf("it keeps its name: %w", err)
	}
	// The old app's file is removed even if the command is cancelled meanwhile, so a cancellation must not end the
	// rename.
	if err := r.machine.Unsave(); err != nil && r.task.Cancelled() == nil {
		return nil, fmt.Errorf("it keeps its name: %w", err)
	}
	r.app.FinishRename()
	return &Renamed{renamed, saved.Formerly, ran}, nil
}

// FirstScript wraps the restart that the renamed app begins with.
// If the restart fails, the revision that ran before comes back, as it does after any failed restart.
func (app *Renamed) FirstScript(restart Script) Script {
	return func(r *Runner) error {
		r.app.Tell(events.ToBoth("renamed from %s", app.formerName))
		err := restart(r)
		if err != nil && app.ran && !r.app.Revision().IsJob() {
			for _, s := range r.app.Slots.Unhalted() {
				s.Want()
			}
		}
		return err
	}
}
