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
	switch stopped := events.ToOperator("stopped"); {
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
		r.app.Tell(events.ToOperator("the id %s has gone already", events.Join(target.IDs)))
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
	r.app.Tell(events.ToOperator("deleted"))
	return nil
}

// Scale takes N, +N or -N.
func (r *Runner) Scale(text string) error {
	had := r.app.Count
	if r.app.Asleep() {
		had = 0
	}
	count, err := scaled(had, text)
	if err != nil {
		return err
	} else if r.app.Revision().Ranged() {
		return r.scaleWithin(count)
	} else if r.app.Revision().IsJob() && count != 1 {
		return errors.New("a job with a schedule runs once at each time, so it has one instance")
	} else if err := r.save(); err != nil {
		return err
	}
	r.app.Tell(events.ToBoth("%s", scaling(had, count)))
	return r.resize(count)
}

func scaling(from, to int) string {
	return fmt.Sprintf("scaling from %d to %s", from, events.Plural(to, "instance"))
}

func (r *Runner) resize(count int) error {
	source := model.CountFromScale
	if r.app.Revision().Ranged() {
		source = model.CountFromSpec
	}
	if count <= r.app.Count || !r.app.Slots.Wanted() {
		r.app.Grow(count)
		r.app.SetCountSource(source)
		r.lingerFor(r.app.Commit(r.app.Revision(), count))
		return nil
	}
	err := r.growing(count).run(start)
	if r.app.Count == count {
		r.app.SetCountSource(source)
	}
	return err
}

// growing is a rollout to new slots.
func (r *Runner) growing(count int) *rollout {
	r.app.Grow(count)
	more := r.again(r.app.Slots[r.app.Count:])
	more.count = count
	return more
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
