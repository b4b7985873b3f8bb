package revision

import (
	"gpm/supervisor/internal/cgroup"
	"gpm/supervisor/internal/confine"
)

func (r *Revision) checkLimits() error {
	r.Unenforced() // The first call may wait for systemd, which an app's goroutine must not.
	return confine.Check(&r.Spec)
}

// Unenforced are caveats that hold for this daemon and perhaps not for the next, so they are not stored.
func (r *Revision) Unenforced() []string { return cgroup.Caveats(&r.Spec) }
