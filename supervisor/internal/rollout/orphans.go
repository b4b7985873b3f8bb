package rollout

import (
	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
)

// moveOrphans returns a script that reloads the instances of a killed keeper, or nil if no instance has to move.
// A failed reload is not repeated, because the orphans go on serving.
func moveOrphans(a *model.App) Script {
	orphaned := a.Slots.Where(func(s *model.Slot) bool { return s.OldServer() != nil && s.OldServer().ShouldMove() })
	if len(orphaned) == 0 || !a.Revision().Spec.Clustered() {
		return nil
	}
	return func(r *Runner) error {
		err := r.move(orphaned)
		if r.task.Cancelled() == nil {
			for _, p := range orphaned.Processes() {
				p.Orphaned = false
			}
		}
		return err
	}
}

// move leaves an orphan whose code has been overwritten, as nobody has asked to deploy the new code.
func (r *Runner) move(orphaned slots) error {
	if current := r.app.Revision(); current.Code != (ipc.Code{}) {
		code, err := r.machine.ReadCode(current)
		if err != nil {
			return err
		}
		orphaned = orphaned.Where(func(s *model.Slot) bool {
			return s.OldServer() != nil && !s.OldServer().Revision.Code.Differs(code)
		})
	}
	if len(orphaned) == 0 {
		r.app.Tell(events.ToLog("not moving to the new keeper, as its code on disk has changed"))
		return nil
	}
	r.app.Tell(events.ToLog("reloading, to move to the keeper that has replaced a killed keeper"))
	return r.renew(orphaned, model.KeeperKilled)
}
