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

// Scale sets the number of instances. The text is N, +N or -N.
func (r *Runner) Scale(text string) error {
	had := r.app.Count
	if r.app.Asleep() {
		had = 0
	}
	count, err := scaled(had, text)
	if err != nil {
		return err
	}
	if r.app.Revision().Ranged() {
		return r.scaleWithin(count)
	}
	if r.app.Revision().IsJob() && count != 1 {
		return errors.New("a job with a schedule runs once at each time, so it has one instance")
	}
	if err := r.save(); err != nil {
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
		r.awaitExitsBriefly(r.app.Commit(r.app.Revision(), count))
		return nil
	}
	err := r.rolloutToNewSlots(count).run(start)
	if r.app.Count == count {
		r.app.SetCountSource(source)
	}
	return err
}

// rolloutToNewSlots adds slots up to count, and returns a rollout of the current revision to the new slots.
func (r *Runner) rolloutToNewSlots(count int) *rollout {
	r.app.Grow(count)
	more := r.newRollout(r.app.Slots[r.app.Count:])
	more.count = count
	return more
}

func scaled(now int, text string) (int, error) {
	const most = ipc.MaxInstances
	count, err := strconv.Atoi(text)
	if strings.Contains(text, "..") {
		return 0, fmt.Errorf("a range is a setting; give it with `gpm reload APP -i %s`", shell.Quote(text))
	}
	if err != nil || count > most {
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

// scaleWithin is `gpm scale` for an autoscaled app. It refuses a count outside the app's range.
func (r *Runner) scaleWithin(count int) error {
	if current := r.app.Revision(); count < current.Count || count > current.Most {
		const outside = "its count follows the load, from %d to %d; " +
			"give a number or another range with `gpm reload %s -i`"
		return fmt.Errorf(outside, rangeOf(current).Least, current.Most, shell.Quote(r.app.Name()))
	}
	if err := r.save(); err != nil {
		return err
	}
	if err := r.wake("an operator scales it"); err != nil {
		return err
	}
	r.app.Tell(events.ToOperator("its count goes on following the load; a number in -i fixes it"))
	if count != r.app.Count {
		tellScaled(r.app, count, "an operator has asked for it")
	}
	return r.resize(count)
}
