package rollout

import (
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
		a.Tell(events.ToLog("reloading, to move to the keeper that has replaced a killed keeper"))
		err := r.renew(orphaned, model.KeeperKilled)
		if r.task.Cancelled() == nil {
			for _, p := range orphaned.Processes() {
				p.Orphaned = false
			}
		}
		return err
	}
}
