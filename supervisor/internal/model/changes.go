package model

import (
	"fmt"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// Changes lists the deploys and the last change of the config, the newest first. It never shows a setting's value.
func (a *App) Changes() []ipc.Change {
	changes := []ipc.Change{}
	var running *revision.Revision
	for _, attempt := range a.History {
		r := a.Revisions[attempt.Revision]
		change := ipc.Change{Time: attempt.Time, Type: ipc.EventDeployed, Revision: attempt.Revision}
		change.Message = fmt.Sprintf("revision %d, by %s", attempt.Revision, attempt.Cause)
		if running != nil {
			if differences := running.Differences(r); len(differences) > 0 {
				change.Message += " (" + strings.Join(differences, "; ") + ")"
			}
		}
		if attempt.Outcome == ipc.Failed {
			change.Type = ipc.EventDeployFailed
			change.Message += ", which failed"
		} else if attempt.Outcome != ipc.NotDeployed {
			running = r
		}
		changes = append(changes, change)
	}
	if !a.Configured.IsZero() {
		message := fmt.Sprintf("a change of the config, to version %d", a.Config.Version)
		changes = append(changes, ipc.Change{Time: a.Configured, Type: ipc.EventConfig, Message: message})
	}
	slices.SortStableFunc(changes, func(x, y ipc.Change) int { return y.Time.Compare(x.Time) })
	return changes
}
