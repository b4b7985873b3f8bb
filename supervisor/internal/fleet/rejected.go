package fleet

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout"
)

// rejected is nil if the command takes a rejected release too.
func (d deployment) rejected() *rollout.Rejected {
	if d.command.Redeploy {
		return nil
	}
	return &rollout.Rejected{Stay: d.stay, ByOthers: d.apps.rejectionOf}
}

// stay resolves the command within the release that runs.
// An ecosystem file that is part of the rejected release is left out with it.
func (d deployment) stay(current, rejected *revision.Revision) (*revision.Revision, error) {
	command := *d.command
	command.KeepRelease, command.UpdateEnv = true, d.shell() != nil
	d.command, d.staying = &command, true
	if d.declared != nil {
		file, _ := filepath.EvalSymlinks(d.declared.File) // Without a file, it is empty.
		isOutside := file != "" && !strings.HasPrefix(file, rejected.Folder()+"/")
		if next, err := d.resolve(current); isOutside && err == nil && next.Folder() == current.Folder() {
			return next, nil
		}
	}
	d.declared = nil
	return d.resolve(current)
}

// rejectionOf asks the apps that are deployed together with a revision's: those of its file, and its dependencies.
func (r *registry) rejectionOf(next *revision.Revision) *model.Rejection {
	if next.File == "" && len(next.Spec.DependsOn) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, other := range r.byName {
		v := other.View()
		together := next.File != "" && v.Revision.File == next.File || slices.Contains(next.Spec.DependsOn, name)
		if rejection := v.Deploys.RejectionOfFolder(next); together && name != next.Spec.Name && rejection != nil {
			return rejection
		}
	}
	return nil
}

// refuseRolledBack refuses a whole reload before any of its apps has changed.
func (d deployment) refuseRolledBack(a *app.App) error {
	deploys := a.View().Deploys
	if d.verb != ipc.Reload || d.command.Redeploy || !deploys.HasRolledBack() {
		return nil
	}
	next, err := d.resolve(deploys.Current)
	if err != nil {
		return err
	}
	if rejection := deploys.Rejection(next); rejection != nil && rejection.Reason == model.RolledBack {
		return rollout.RefuseRolledBack(deploys.Current, rejection)
	}
	return nil
}

// refuseNewInRejected refuses an app that only a rejected release declares. It has no other release to stay on.
func (d deployment) refuseNewInRejected(first *revision.Revision) error {
	if d.verb == ipc.Reload || d.command.Redeploy || first.Release.Path == "" {
		return nil
	}
	rejection := d.apps.rejectionOf(first)
	if rejection == nil {
		return nil
	}
	return fmt.Errorf("nothing has changed: this app is new, and %s. Name the other apps with --only, "+
		"or give --redeploy to deploy that release after all", rejection.Describe(""))
}
