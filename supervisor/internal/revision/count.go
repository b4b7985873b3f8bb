package revision

import (
	"fmt"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/autoscale"
	"gpm/supervisor/internal/proc"
)

func (r *Revision) countInstances() {
	if r.Count = count(r.Spec.Instances); r.Ranged() {
		least := max(*r.Spec.MinInstances, 1)
		r.Count, r.Most = least, max(r.Count, least)
		r.checkRange()
	}
}

func (r *Revision) checkRange() {
	if wait := r.Spec.ScaleDownWait(); time.Duration(wait) < time.Second {
		r.Caveats = append(r.Caveats, fmt.Sprintf("scale_down_after is %s, so any pause in the load ends an instance; "+
			"a bare number is in milliseconds, so write 600s or 10m", wait))
	}
	if name := r.Spec.IncrementVar; strings.Contains(strings.ToUpper(name), "PORT") && r.Most > r.Count {
		r.Caveats = append(r.Caveats, fmt.Sprintf("each instance has a %s of its own, which refuses clients "+
			"while the range leaves that instance out; drop increment_var, or give a fixed count", name))
	}
}

func count(declared *ipc.Count) int {
	switch {
	case declared == nil:
		return 1
	case *declared > 0:
		return int(*declared)
	}
	return max(proc.CPUs()+int(*declared), 1)
}

// Ranged reports whether the count follows the load.
func (r *Revision) Ranged() bool { return r.Spec.MinInstances != nil }

// MaySleep reports whether it does so down to none.
func (r *Revision) MaySleep() bool { return r.Ranged() && *r.Spec.MinInstances == 0 }

// Range is for a revision that is Ranged.
func (r *Revision) Range() autoscale.Range {
	return autoscale.Range{Least: *r.Spec.MinInstances, Most: r.Most, Patience: time.Duration(r.Spec.ScaleDownWait())}
}
