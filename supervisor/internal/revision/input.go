package revision

import (
	"slices"

	"gpm/ipc"
)

// MayRunOnce reports whether the app stays stopped after it has exited 0.
func (r *Revision) MayRunOnce() bool {
	return !r.Spec.Autorestart || slices.Contains(r.Spec.StopExitCodes, 0)
}

// KeepsInputOpen is false for a job, which would wait for ever if it read its input to the end.
func (r *Revision) KeepsInputOpen() bool {
	if r.Spec.Stdin != "" {
		return r.Spec.Stdin == ipc.OpenInput
	}
	serves := r.Spec.Port != 0 || r.Spec.Clustered() || r.Sharing() == ipc.Activation || r.Sharing() == ipc.Proxy
	return !r.IsJob() && (serves || !r.MayRunOnce())
}
