package revision

import (
	"gpm/supervisor/internal/cgroup"
	"gpm/supervisor/internal/confine"
)

func (r *Revision) checkLimits() error {
	cgroup.Caveats(&r.Spec) // The first call may wait for systemd, which an app's goroutine must not.
	return confine.Check(&r.Spec)
}

// Unenforced are caveats that hold for this daemon and perhaps not for the next, so they are not stored.
func (r *Revision) Unenforced() []string {
	if err := confine.Check(&r.Spec); err != nil {
		return append(cgroup.Caveats(&r.Spec), "it runs without its "+err.Error())
	}
	return cgroup.Caveats(&r.Spec)
}
