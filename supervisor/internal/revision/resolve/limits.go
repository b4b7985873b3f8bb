package resolve

import (
	"gpm/supervisor/internal/process/cgroup"
	"gpm/supervisor/internal/process/confine"
	"gpm/supervisor/internal/revision"
)

func (r resolver) checkLimits() error {
	if limit := r.Spec.MaxMemory; limit != 0 && limit <= r.Spec.MaxMemoryRestart {
		r.Caveats = append(r.Caveats, "max_memory has an instance killed before max_memory_restart can reload it; "+
			"set it higher than that")
	}
	cgroup.Examine(&r.Spec)
	return confine.Check(&r.Spec)
}

// Unenforced returns a caveat for each limit that this daemon cannot enforce.
// The next daemon may be able to, so these caveats are not stored.
func Unenforced(r *revision.Revision) []string {
	if err := confine.Check(&r.Spec); err != nil {
		return append(cgroup.Caveats(&r.Spec), "it runs without its "+err.Error())
	}
	return cgroup.Caveats(&r.Spec)
}
