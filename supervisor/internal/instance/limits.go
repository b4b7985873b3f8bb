package instance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
)

const limitsInterval = 2 * time.Second

type limitChecks struct {
	next      time.Time
	graceEnds time.Time // memory is not judged before that
	crowded   bool      // it has been warned of its open files
}

// checkLimits watches those that the kernel does not report on.
// All instances do so at the same moments, and so share a scan.
func (i *Instance) checkLimits() {
	spec, c := &i.launch.Revision.Spec, &i.limitChecks
	counts := spec.MaxOpenFiles > 0 && !c.crowded
	if spec.MaxMemoryRestart == 0 && !counts || !i.clock.Reached(c.next) {
		return
	}
	c.next = i.clock.Now.Add(i.clock.Now.Truncate(limitsInterval).Add(limitsInterval).Sub(i.clock.Now))
	i.clock.WakeAt(c.next)
	if spec.MaxMemoryRestart > 0 && i.clock.Reached(c.graceEnds) {
		i.checkMemory(spec.MaxMemoryRestart)
	}
	if counts {
		i.checkOpenFiles()
	}
}

// checkOpenFiles warns early: at the limit, Node accepts each further client only to close it, and logs nothing.
func (i *Instance) checkOpenFiles() {
	const crowded = "it has come near its limit of %d open files, past which it loses clients; raise max_open_files"
	for _, member := range i.sockets.tree() {
		if limit, near := member.NearFileLimit(); near {
			i.limitChecks.crowded = true
			i.report(model.Caveat(fmt.Sprintf(crowded, limit)))
		}
	}
}

func (i *Instance) checkMemory(limit ipc.Size) {
	if i.found.Excess = i.servingMemory(); i.found.Excess <= limit {
		i.found.Excess = 0
	}
}

// servingMemory is that of the largest process that serves: the listener or one
// of its workers, or where none is known, any but a package manager.
func (i *Instance) servingMemory() (largest ipc.Size) {
	tree := i.sockets.tree()
	servers := leaseHolders(tree, i.child.Leases())
	for n := 0; n < len(servers); n++ {
		for _, member := range tree {
			if member.Parent == servers[n] && !slices.Contains(servers, member.PID) {
				servers = append(servers, member.PID)
			}
		}
	}
	for _, member := range tree {
		wraps := strings.HasPrefix(member.Name, "npm ") || member.PID == i.child.Root.PID && i.launch.Revision.Wraps()
		if slices.Contains(servers, member.PID) || len(servers) == 0 && !wraps {
			largest = max(largest, ipc.Size(member.Memory()))
		}
	}
	return largest
}
