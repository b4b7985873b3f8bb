package fleet

import (
	"slices"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/fleet/sequence"
	"gpm/supervisor/internal/rollout"
)

// skipsFinishedJob reports whether the app is a finished one-off job that the command leaves alone.
// A command that matches the job only by all, a namespace or a pattern leaves the job alone.
// The exception is a job that another app depends on, and that has not yet run for the release that is being deployed.
func (d deployment) skipsFinishedJob(m match) bool {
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

// hasNewRelease reports whether the command would give a one-off job a release that the job has not run for.
func (d deployment) hasNewRelease(a *app.App) bool {
	deploys := a.View().Deploys
	next, err := d.resolve(deploys.Current)
	if err != nil {
		// The job's own step will report the error.
		return true
	}
	staysOut := d.verb != ipc.Reload && !d.command.Redeploy &&
		(deploys.Rejection(next) != nil || d.apps.rejectionOf(next) != nil)
	return !next.SameRelease(deploys.Current) && !staysOut
}

// skippedJobStep returns a step that only says why a finished one-off job is not run again.
func skippedJobStep(a *app.App) *step {
	why := "this one-off job has run; `gpm restart " + shell.Quote(a.Name) + "` runs it again"
	s := stepFor(a, rollout.LeaveAlone(why))
	s.Role = sequence.Dependency
	return s
}
