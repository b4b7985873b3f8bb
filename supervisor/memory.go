package supervisor

import (
	"slices"
	"time"

	"gpm/ipc"
)

const (
	memoryInterval = 2 * time.Second
	longestRespite = time.Minute
)

// memoryWatch paces the checks of max_memory_restart.
type memoryWatch struct {
	next    time.Time
	respite time.Duration // added after a replacement that failed
}

// watchMemory reloads an instance that is over its limit. It yields to every command.
func (a *app) watchMemory() {
	limit := a.current().Spec.MaxMemoryRestart
	if limit == 0 || len(a.tasks) > 0 || len(a.Processes) == 0 || !a.reached(a.memory.next) {
		return
	}
	a.memory.next = a.now.Add(memoryInterval)
	a.lookAgainAt(a.memory.next)
	var over []*slot
	for _, p := range a.Processes {
		if p.Phase != serving {
			continue
		}
		if used := a.servingMemory(p); used > limit {
			a.note(p, "reloading: it uses %s, and max_memory_restart is %s", used, limit)
			over = append(over, p.slot)
		}
	}
	if over != nil {
		a.replaceUnasked(over, "over max_memory_restart", func(err error) {
			if a.memory.respite = min(2*a.memory.respite+memoryInterval, longestRespite); err == nil {
				a.memory.respite = 0
			}
			a.memory.next = a.now.Add(memoryInterval + a.memory.respite)
			a.lookAgainAt(a.memory.next)
		})
	}
}

// replaceUnasked reloads instances on gpm's own account, and so with the current revision.
func (a *app) replaceUnasked(slots []*slot, cause string, done func(error)) {
	a.enqueue(&task{progress: func(ipc.Progress) {}, done: done, body: func(t *task) error {
		return (&rollout{task: t, next: t.current(), count: t.Count, slots: slots, careful: true, cause: cause}).run()
	}})
}

// servingMemory is that of the largest process that serves: the listener or one
// of its workers, or where none is known, any but a package manager.
func (a *app) servingMemory(p *process) (largest ipc.Size) {
	tree, servers := a.tree(p), a.listeningPIDs(p)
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
