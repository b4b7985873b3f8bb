package rollout

import (
	"errors"
	"fmt"

	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
)

// Heir is an app under its new name, of which nothing runs yet.
type Heir struct {
	*model.App
	formerly string
	ran      bool
}

// Bequeath stops the app and ends it, once save has put its heir on disk. After an error it goes on as it was.
func (r *Runner) Bequeath(name string, save func(model.Saved) error) (*Heir, error) {
	if r.app.Paused {
		return nil, errors.New("a rename would drop the requests that it holds; `gpm resume` it first")
	} else if err := r.save(); err != nil {
		return nil, err
	}
	ran := r.app.Slots.Wanted()
	defer r.app.Unshelve()
	if err := r.awaitGone(r.app.Shelve()); err != nil {
		return nil, err
	} else if err := r.host.ClosePorts(); err != nil {
		return nil, err
	}
	heir := r.app.Heir(name)
	saved := heir.Saved()
	saved.Formerly = r.app.Name()
	if err := r.host.Read(func() error { return save(saved) }); err != nil {
		return nil, fmt.Errorf("it keeps its name: %w", err)
	}
	if err := r.host.Unsave(); err != nil && r.task.Cancelled() == nil { // Cancelled or not, the file has gone.
		return nil, fmt.Errorf("it keeps its name: %w", err)
	}
	r.app.Abdicate()
	return &Heir{heir, saved.Formerly, ran}, nil
}

// Succeed is an heir's first script. As after any restart that fails, the revision that ran comes back.
func (h *Heir) Succeed(restart Script) Script {
	return func(r *Runner) error {
		r.app.Tell(events.Announce("renamed from %s", h.formerly))
		err := restart(r)
		if err != nil && h.ran && !r.app.Revision().IsJob() {
			for _, s := range r.app.Slots.Unhalted() {
				s.Want()
			}
		}
		return err
	}
}
