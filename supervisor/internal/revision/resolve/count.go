package resolve

import (
	"fmt"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/process/proc"
)

func (r resolver) countInstances() {
	r.Count = count(r.Spec.Instances)
	if r.Ranged() {
		least := max(*r.Spec.MinInstances, 1)
		r.Count, r.Most = least, max(r.Count, least)
		r.checkRange()
	}
}

func (r resolver) checkRange() {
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
