package supervisor

import (
	"slices"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/proc"
)

const memoryInterval = 2 * time.Second

// watchMemory reloads an instance that is over its limit. It yields to every command.
func (a *app) watchMemory() {
	limit := a.current().Spec.MaxMemoryRestart
	if limit == 0 || len(a.tasks) > 0 || len(a.Processes) == 0 || !a.memoryWatch.due(a) {
		return
	}
	a.memoryWatch.next = a.now.Add(memoryInterval)
	a.lookAgainAt(a.memoryWatch.next)
	var over []*slot
	for _, p := range a.Processes {
		if p.Phase != serving || p.isProxy() {
			continue
		}
		if used := a.servingMemory(p); used > limit {
			a.note(p, "reloading: it uses %s, and max_memory_restart is %s", used, limit)
			over = append(over, p.slot)
		}
	}
	if over != nil {
		a.replaceUnasked(over, "over max_memory_restart", func(err error) { a.memoryWatch.rest(a, memoryInterval, err != nil) })
	}
}

// servingMemory is that of the largest process that serves: the listener or one
// of its workers, or where none is known, any but a package manager.
func (a *app) servingMemory(p *process) (largest ipc.Size) {
	tree := a.tree(p)
	servers := listeningPIDs(tree, a.ports.LeasesOf(p.key))
	for i := 0; i < len(servers); i++ {
		for _, member := range tree {
			if member.Parent == servers[i] && !slices.Contains(servers, member.PID) {
				servers = append(servers, member.PID)
			}
		}
	}
	for _, member := range tree {
		if slices.Contains(servers, member.PID) || len(servers) == 0 && !wraps(p, member) {
			largest = max(largest, ipc.Size(member.Memory()))
		}
	}
	return largest
}

func wraps(p *process, member proc.Process) bool {
	return strings.HasPrefix(member.Name, "npm ") || member.PID == p.root.PID && p.revision.Wraps()
}
