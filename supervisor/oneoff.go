package supervisor

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/port"
)

// isDependency reports whether any app depends on this one.
func (a *app) isDependency() bool {
	return slices.ContainsFunc(a.all(), func(other *app) bool {
		return slices.Contains(other.view.Load().revision.Spec.DependsOn, a.name)
	})
}

// awaitOneOff returns when the app, if it is a one-off job, has exited. Only 0 is a success.
func (t *task) awaitOneOff() error {
	if t.current().IsJob() {
		return nil
	}
	atWork := func(s *slot) bool {
		p := s.occupant()
		if p == nil || !s.runsOnce(p.revision) || p.SaidReady {
			return false
		}
		t.survey(p, new(port.Survey))
		t.lookAgainAt(t.now.Add(100 * time.Millisecond))
		return len(t.fixedAddresses(p)) == 0 && !p.BindsItself
	}
	var jobs []*process
	for _, s := range t.Slots {
		if atWork(s) {
			jobs = append(jobs, s.occupant())
		}
	}
	if len(jobs) > 0 {
		t.say(nil, "waiting for it to exit, as other apps depend on it and it is a one-off job")
	}
	err := t.await(func() bool {
		return !slices.ContainsFunc(jobs, func(p *process) bool { return p.live() && atWork(p.slot) })
	})
	for _, p := range jobs {
		if err == nil && !p.live() && (p.Exit == nil || p.Exit.Code != 0 || p.Exit.Cause != "") {
			message := fmt.Sprintf("instance %d %s; `gpm logs %s` shows its output", p.Index, p.slot.LastExit, shell.Quote(t.name))
			return &ipc.Error{App: t.name, Message: message, Output: p.output.Flush()}
		}
	}
	return err
}
