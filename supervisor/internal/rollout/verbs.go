package rollout

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/words"
)

// Stop drains and stops instances.
func (r *Runner) Stop(target Target) error {
	named, whole := target.among(r.app.Slots)
	if whole {
		target.IDs = nil
	}
	err := r.awaitGone(r.app.Halt(target.IDs))
	if err == nil && !r.app.Slots.Wanted() {
		err = r.host.ClosePorts()
	}
	switch stopped := events.Say("stopped"); {
	case err != nil:
	case whole:
		r.app.Tell(stopped)
	default:
		for _, s := range named {
			r.app.Tell(stopped.About(s.Index))
		}
	}
	return err
}

// Delete ends the app, or its last instances.
func (r *Runner) Delete(target Target) error {
	named, whole := target.among(r.app.Slots)
	switch kept := len(r.app.Slots) - len(named); {
	case whole:
		return r.deleteApp()
	case len(named) == 0:
		r.app.Tell(events.Say("the id %s has gone already", words.List(target.IDs)))
		return nil
	case kept == 0:
		return errors.New("it has no other instance by now; to delete the whole app, give its name")
	case named.Any(func(s *model.Slot) bool { return s.Index < kept }):
		return errors.New("instances keep the indexes 0 to N-1, so only the last can be deleted; " +
			"stop this one, or use `gpm scale`")
	default:
		return r.Scale(strconv.Itoa(kept))
	}
}

// Close stops the app, and then ends any pause, so that no held request gets through.
func (r *Runner) Close() error {
	if err := r.Stop(Target{}); err != nil || !r.app.Paused {
		return err
	}
	r.app.SetPaused(false)
	return r.host.ClosePorts()
}

func (r *Runner) deleteApp() error {
	if err := r.Close(); err != nil {
		return err
	} else if err := r.host.Unsave(); err != nil {
		return fmt.Errorf("it is stopped, but stays on the saved list: %w", err)
	}
	r.app.Delete()
	r.app.Tell(events.Say("deleted"))
	return nil
}

// Scale takes N, +N or -N.
func (r *Runner) Scale(text string) error {
	count, err := scaled(r.app.Count, text)
	if err != nil {
		return err
	} else if r.app.Revision().IsJob() && count != 1 {
		return errors.New("a job with a schedule runs once at each time, so it has one instance")
	} else if err := checkRange(r.app, count); err != nil {
		return err
	} else if err := r.save(); err != nil {
		return err
	} else if r.app.Revision().Ranged() {
		r.app.Tell(events.Say("its count goes on following the load; a number in -i fixes it"))
		if err := r.rouse("an operator scales it"); err != nil {
			return err
		}
		return r.resize(count, "an operator has asked for it")
	}
	if err = r.resize(count, ""); r.app.Count == count {
		r.app.SetScaled(true)
	}
	return err
}

// resize has a reason within a range.
func (r *Runner) resize(count int, reason string) error {
	had := r.app.Count
	scaling := fmt.Sprintf("scaling from %d to %s", had, words.Plural(count, "instance"))
	if reason == "" {
		r.app.Tell(events.Announce("%s", scaling))
	} else {
		r.app.Tell(events.Record(ipc.EventScaled, "%s: %s", scaling, reason))
	}
	if r.app.Grow(count); count <= had || !r.app.Slots.Wanted() {
		r.app.SetScaled(reason == "")
		r.lingerFor(r.app.Commit(r.app.Revision(), count))
		return nil
	}
	more := r.again(r.app.Slots[had:])
	more.count = count
	return more.run(start)
}

func scaled(now int, text string) (int, error) {
	const most = ipc.MaxInstances
	count, err := strconv.Atoi(text)
	if strings.Contains(text, "..") {
		return 0, fmt.Errorf("a range is a setting; give it with `gpm reload APP -i %s`", shell.Quote(text))
	} else if err != nil || count > most {
		return 0, fmt.Errorf("%q is not a number of instances; give N, +N or -N, up to %d", text, most)
	}
	if strings.ContainsAny(text, "+-") {
		count += now
	}
	if count < 1 || count > most {
		return 0, fmt.Errorf("it cannot have %d instances, only 1 to %d; `gpm stop` stops them all", count, most)
	}
	return count, nil
}
