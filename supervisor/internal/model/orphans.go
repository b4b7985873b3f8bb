package model

import "gpm/ipc"

// ShouldMove reports whether gpm is to replace an orphan by a child of the present keeper.
// An orphan works as before, so it stays wherever a replacement could refuse a client or repeat a job.
func (p *Process) ShouldMove() bool {
	isProxied := p.PrivatePort != 0
	hasOwnPort := !isProxied && (p.BindsItself || len(p.Bound) > 0)
	return p.Orphaned && p.Online() && p.Revision.Spec.Clustered() && !hasOwnPort && !p.isJob()
}

// mayHaveSucceeded reports whether the process was a job whose exit code gpm could not learn.
func (p *Process) mayHaveSucceeded() bool {
	return p.Exit != nil && p.Exit.Code == ipc.UnknownExitCode && p.isJob()
}
