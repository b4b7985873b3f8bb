package revision

import (
	"fmt"
	"time"

	"gpm/supervisor/internal/cgroup"
	"gpm/supervisor/internal/confine"
)

func (r *Revision) checkLimits() error {
	if limit := r.Spec.MaxMemory; limit != 0 && limit <= r.Spec.MaxMemoryRestart {
		r.Caveats = append(r.Caveats, "max_memory has an instance killed before max_memory_restart can reload it; "+
			"set it higher than that")
	}
	if wait := r.Spec.ScaleDownAfter; 0 < wait && time.Duration(wait) < time.Second {
		r.Caveats = append(r.Caveats, fmt.Sprintf("scale_down_after is %s, so any pause in the load ends an instance; "+
			"a bare number is in milliseconds, so write 600s or 10m", wait))
	}
	cgroup.Examine(&r.Spec)
	return confine.Check(&r.Spec)
}

// Unenforced are caveats that hold for this daemon and perhaps not for the next, so they are not stored.
func (r *Revision) Unenforced() []string {
	if err := confine.Check(&r.Spec); err != nil {
		return append(cgroup.Caveats(&r.Spec), "it runs without its "+err.Error())
	}
	return cgroup.Caveats(&r.Spec)
}
