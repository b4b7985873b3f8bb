package instance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/port"
)

const (
	limitsInterval = 2 * time.Second
	// memoryGrace lets a process give back what a heap snapshot took, before max_memory_restart applies again.
	memoryGrace = time.Minute
)

// limitChecks watches the limits that the kernel does not report on. It belongs to the actor.
type limitChecks struct {
	*run
	tree   func() []proc.Process
	leases func() []port.Lease

	next          time.Time
	graceEnds     time.Time // memory is not judged before this time
	warnedOfFiles bool
}

// checkWhenDue checks all instances at the same moments, so that they share one scan of the process table.
func (c *limitChecks) checkWhenDue() {
	spec := &c.launch.Revision.Spec
	countsFiles := spec.MaxOpenFiles > 0 && !c.warnedOfFiles
	if spec.MaxMemoryRestart == 0 && !countsFiles || !c.clock.Reached(c.next) {
		return
	}
	now := c.clock.Now
	c.next = now.Add(now.Truncate(limitsInterval).Add(limitsInterval).Sub(now)) // This keeps the monotonic reading.
	c.clock.WakeAt(c.next)
	if spec.MaxMemoryRestart > 0 && c.clock.Reached(c.graceEnds) {
		c.checkMemory(spec.MaxMemoryRestart)
	}
	if countsFiles {
		c.checkOpenFiles()
	}
}

// excuse puts off the check of memory, for a heap snapshot.
func (c *limitChecks) excuse() { c.graceEnds = c.clock.Now.Add(memoryGrace) }

// checkOpenFiles warns early: at the limit, Node accepts each further client only to close it, and logs nothing.
func (c *limitChecks) checkOpenFiles() {
	const crowded = "it has come near its limit of %d open files, past which it loses clients; raise max_open_files"
	for _, member := range c.tree() {
		if limit, near := member.NearFileLimit(); near {
			c.warnedOfFiles = true
			c.report(model.Caveat(fmt.Sprintf(crowded, limit)))
		}
	}
}

func (c *limitChecks) checkMemory(limit ipc.Size) {
	c.found.Excess = 0
	if used := c.servingMemory(); used > limit {
		c.found.Excess = used
	}
}

// servingMemory returns the memory of the largest process that serves: a listener, or one of its workers.
// If no listener is known, every process counts but a package manager.
func (c *limitChecks) servingMemory() (largest ipc.Size) {
	tree := c.tree()
	servers := leaseHolders(tree, c.leases())
	for n := 0; n < len(servers); n++ {
		for _, member := range tree {
			if member.Parent == servers[n] && !slices.Contains(servers, member.PID) {
				servers = append(servers, member.PID)
			}
		}
	}
	for _, member := range tree {
		wraps := strings.HasPrefix(member.Name, "npm ") || member.PID == c.pid && c.launch.Revision.Wraps()
		if slices.Contains(servers, member.PID) || len(servers) == 0 && !wraps {
			largest = max(largest, ipc.Size(member.Memory()))
		}
	}
	return largest
}
