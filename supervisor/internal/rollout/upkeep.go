package rollout

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
)

const (
	memoryPause    = 2 * time.Second
	longestBackoff = time.Minute
)

// upkeep chooses the reloads that gpm makes by itself. They use the current revision.
type upkeep struct{ health, memory backoff }

// backoff spaces out tries, and more so while they do not help.
type backoff struct {
	next  time.Time
	extra time.Duration
}

func (b *backoff) wait(a *model.App, pause time.Duration, failed bool) {
	if b.extra = min(2*b.extra+pause, longestBackoff); !failed {
		b.extra = 0
	}
	b.next = a.Clock.Now.Add(pause + b.extra)
	a.Clock.WakeAt(b.next)
}

// next returns nil if there is nothing to do. The slots that are due for cron_restart come first.
func (u *upkeep) next(a *model.App, due slots) Script {
	if len(due) > 0 {
		return func(r *Runner) error { return r.renew(due, model.CronRestart) }
	} else if script := u.heal(a); script != nil {
		return script
	}
	return u.shrink(a)
}

// heal replaces the unhealthy, one at a time.
func (u *upkeep) heal(a *model.App) Script {
	sick := a.Slots.Where(func(s *model.Slot) bool { return s.OldServer() != nil && s.OldServer().Unhealthy })
	if len(sick) == 0 {
		u.health = backoff{}
		return nil
	}
	// Fork mode stops before it starts, so it gives up no second instance while the first has not come back.
	missing := a.Slots.Any(func(s *model.Slot) bool { return s.Wanted && !s.Serves() })
	spec := &a.Revision().Spec
	if missing && !spec.Clustered() || !a.Clock.Reached(u.health.next) {
		return nil
	}
	return func(r *Runner) error {
		err := r.renew(sick[:1], model.IllHealth)
		if err != nil {
			u.health.wait(a, time.Duration(spec.HealthInterval), true)
		}
		return err
	}
}

// shrink replaces those that are over max_memory_restart.
func (u *upkeep) shrink(a *model.App) Script {
	over := a.Slots.Where(func(s *model.Slot) bool { return s.OldServer() != nil && isOverMemory(s.OldServer()) })
	if len(over) == 0 || !a.Clock.Reached(u.memory.next) {
		return nil
	}
	return func(r *Runner) error {
		for _, s := range over {
			tellOverMemory(a, s.OldServer())
		}
		err := r.renew(over, model.OverMemory)
		u.memory.wait(a, memoryPause, err != nil)
		return err
	}
}

func tellOverMemory(a *model.App, p *model.Process) {
	const reloading = "reloading: it uses %s, and max_memory_restart is %s"
	notice := events.LoggedEvent(ipc.EventMemoryLimit, reloading, p.Excess, p.Revision.Spec.MaxMemoryRestart)
	a.Tell(notice.From(p.Index, p.Root.PID, p.Number))
}

func (r *Runner) renew(slots slots, cause model.Cause) error {
	same := r.again(slots)
	same.cause = cause
	return same.run(renew)
}

// Refresh reloads for the watched files that have changed.
// Only an operator's command follows a link to another release.
func (r *Runner) Refresh() error {
	files, latest := r.app.Unread, r.app.Latest
	r.app.Tell(events.ToBoth("%s", files))
	err := r.Deploy(Request{Verb: ipc.Reload, Cause: Watched, Resolve: r.host.Files().ResolveAgain})
	if r.task.Cancelled() != nil {
		return err
	}
	if r.app.SetUnread(""); err != nil && r.app.Latest == latest { // No rollout has said so.
		r.app.Tell(events.LoggedEvent(ipc.EventDeployFailed, "cannot reload: %v", err))
	}
	return err
}
