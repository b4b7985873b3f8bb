package model

import (
	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// ShouldMove reports whether gpm is to replace an orphan by a child of the present keeper.
// An orphan works as before, so it stays wherever a replacement could refuse a client or repeat a job.
func (p *Process) ShouldMove() bool {
	isProxied := p.PrivatePort != 0
	hasOwnPort := !isProxied && (p.BindsItself || len(p.Bound) > 0)
	return p.Orphaned && p.Online() && p.Revision.Spec.Clustered() && !hasOwnPort && !p.isJob()
}

// MayHaveSucceeded reports whether the slot is a one-off job's, and gpm could not learn the job's exit code.
func (s *Slot) MayHaveSucceeded(r *revision.Revision) bool {
	return !s.Wanted && s.RunsOnce(r) && s.LastExit != nil && s.LastExit.Code == ipc.UnknownExitCode
}
