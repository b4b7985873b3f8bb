package fleet

import (
	"slices"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/fleet/sequence"
	"gpm/supervisor/internal/rollout"
)

// passesOver reports whether the command leaves a finished one-off job alone. all, a namespace and a pattern do so,
// unless another app depends on the job and the job has yet to run for the release that is being deployed.
func (d deployment) passesOver(m match) bool {
	v := m.app.View()
	if !v.Succeeded || v.Revision.Cron() != "" || m.IDs != nil {
		return false
	}
	for _, name := range []string{m.app.Name, v.Revision.Script, v.Revision.DeclaredPath()} {
		if slices.Contains(d.command.Targets, name) {
			return false
		}
	}
	return !d.apps.DependsOn(m.app.Name) || !d.hasNewRelease(m.app)
}

// hasNewRelease reports whether the command would give a one-off job a release that it has not run for.
func (d deployment) hasNewRelease(a *app.App) bool {
	deploys := a.View().Deploys
	next, err := d.resolve(deploys.Current)
	if err != nil {
		return true // Its own job reports that.
	}
	staysOut := d.verb != ipc.Reload && !d.command.Redeploy &&
		(deploys.Rejection(next) != nil || d.apps.rejectionOf(next) != nil)
	return !next.SameRelease(deploys.Current) && !staysOut
}

func finishedJob(a *app.App) *step {
	why := "this one-off job has run; `gpm restart " + shell.Quote(a.Name) + "` runs it again"
	s := stepFor(a, rollout.LeaveAlone(why))
	s.Role = sequence.Dependency
	return s
}
