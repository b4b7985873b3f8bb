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

// rejected returns what keeps a rejected release from being deployed. It returns nil with --redeploy.
func (d deployment) rejected() *rollout.Rejected {
	if d.command.Redeploy {
		return nil
	}
	return &rollout.Rejected{Stay: d.stay, ByOthers: d.apps.rejectionOf}
}

// stay resolves the command within the release that runs now.
// If the command's ecosystem file is part of the rejected release, the file is ignored too.
func (d deployment) stay(current, rejected *revision.Revision) (*revision.Revision, error) {
	command := *d.command
	command.KeepRelease = true
	command.UpdateEnv = d.shell() != nil
	d.command = &command
	d.staying = true
	if d.declared != nil {
		// If the app has no ecosystem file, file is empty.
		file, _ := filepath.EvalSymlinks(d.declared.File)
		isOutside := file != "" && !strings.HasPrefix(file, rejected.Folder()+"/")
		if next, err := d.resolve(current); isOutside && err == nil && next.Folder() == current.Folder() {
			return next, nil
		}
	}
	d.declared = nil
	return d.resolve(current)
}

// rejectionOf returns another app's rejection of a revision's release, or nil.
// Only the apps that are deployed together with the revision count: the apps of the same ecosystem file, and the
// revision's dependencies.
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

// refuseRolledBack refuses a reload of a release that the app was rolled back from.
// It runs before any step, so that none of the command's apps changes.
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

// refuseNewInRejected refuses a new app that only a rejected release declares.
// Such an app has no other release to stay on.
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
