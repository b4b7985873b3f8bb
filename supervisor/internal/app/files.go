package app

import (
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/rollout"
)

// machineFiles is the [rollout.Files] of a real machine.
type machineFiles struct{}

func (*machine) Files() rollout.Files { return machineFiles{} }

func (machineFiles) Resolve(source revision.Source) (*revision.Revision, error) {
	return resolve.Source(source)
}

func (machineFiles) ResolveAgain(r *revision.Revision) (*revision.Revision, error) {
	return resolve.Again(r)
}

func (machineFiles) LinkLeadsElsewhere(r *revision.Revision) string {
	return resolve.LinkLeadsElsewhere(r)
}

func (machineFiles) Unenforced(r *revision.Revision) []string { return resolve.Unenforced(r) }
