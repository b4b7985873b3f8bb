package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
)

// selected returns the slots with these ids, or all if there are none.
func (a *app) selected(ids []int) []*slot {
	return slices.DeleteFunc(slices.Clone(a.Slots), func(s *slot) bool { return ids != nil && !slices.Contains(ids, s.ID) })
}

func (t *task) stop(ids []int) error {
	var leaving []*process
	slots := t.selected(ids)
	t.Owed, t.Waking = false, false
	for _, s := range slots {
		s.Wanted, s.Halted, s.Errored, s.RetryAt, s.Dormant = false, true, false, time.Time{}, nil
	}
	for _, p := range t.Processes {
		if ids == nil && !p.isProxy() || slices.Contains(slots, p.slot) {
			t.retire(p, "stopped", min(stopDrain, time.Duration(p.revision.Spec.DrainTimeout)))
			leaving = append(leaving, p)
		}
	}
	if err := cmp.Or(t.awaitGone(leaving), t.awaitUnneededProxies()); err != nil {
		return err
	}
	if !t.wanted() {
		t.ports.CloseUnused()
	}
	if ids == nil {
		slots = []*slot{nil}
	}
	for _, s := range slots {
		t.say(s, "stopped")
	}
	return nil
}

func (t *task) delete(ids []int) error {
	if kept := t.Count - len(ids); ids != nil && kept > 0 {
		if slices.ContainsFunc(t.selected(ids), func(s *slot) bool { return s.Index < kept }) {
			return fmt.Errorf("instances keep the indexes 0 to N-1, so only the last can be deleted; stop this one, or use `gpm scale`")
		}
		return t.scale(strconv.Itoa(kept))
	}
	if err := t.stop(nil); err != nil {
		return err
	}
	if err := t.remove(); err != nil {
		return err
	}
	t.say(nil, "deleted")
	return nil
}

func (t *task) scale(text string) error {
	count, err := scaled(t.Count, text)
	if err != nil {
		return err
	} else if t.current().IsJob() && count != 1 {
		return fmt.Errorf("a job with a schedule runs once at each time, so it has one instance")
	} else if err := t.mustPersist(); err != nil {
		return err
	}
	t.announce("scaling from %d to %s", t.Count, plural(count, "instance"))
	if count > t.Count && t.wanted() {
		r := &rollout{task: t, next: t.current(), count: count}
		var survey port.Survey
		if i := slices.IndexFunc(t.Processes, func(p *process) bool { return p.Phase == serving && !p.isProxy() }); i >= 0 {
			t.survey(t.Processes[i], &survey)
			r.least = min(t.countPorts(t.Processes[i]), 1)
		}
		t.grow(count)
		r.slots = t.Slots[t.Count:]
		err = r.run()
		t.Scaled = t.Scaled || t.Count == count
		return err
	}
	t.grow(count)
	t.Count, t.Scaled = count, true
	t.lingerFor(t.trim("scaled down"))
	return nil
}

func scaled(now int, text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count > ipc.MaxInstances {
		return 0, fmt.Errorf("%q is not a number of instances; give N, +N or -N, up to %d", text, ipc.MaxInstances)
	}
	if strings.ContainsAny(text, "+-") {
		count += now
	}
	if count < 1 || count > ipc.MaxInstances {
		return 0, fmt.Errorf("it cannot have %d instances, only 1 to %d; `gpm stop` stops them all", count, ipc.MaxInstances)
	}
	return count, nil
}

func (t *task) reset(ids []int) error {
	for _, s := range t.selected(ids) {
		s.Restarts, s.Unstable = 0, 0
	}
	t.say(nil, "counters reset")
	return nil
}
