package child

import (
	"errors"
	"log"
	"slices"
	"syscall"

	"gpm/ipc"
	"gpm/supervisor/internal/process/cgroup"
	"gpm/supervisor/internal/process/confine"
	"gpm/supervisor/internal/process/proc"
)

// CreateLimits prepares the limits for the command of the process with a key. It may wait for systemd.
// If the process is not spawned after all, RemoveLimits must follow.
func (s *Spawner) CreateLimits(key string, spec *ipc.Spec) (confine.Limits, error) {
	group, err := s.parent.cgroups.Create(key, spec)
	return confine.Limits{
		Cgroup: string(group), Throttled: group != "" && spec.MaxCPU > 0,
		Nice: int(spec.Nice), OpenFiles: spec.MaxOpenFiles,
	}, err
}

// RemoveLimits undoes CreateLimits.
func (s *Spawner) RemoveLimits(limits confine.Limits) { removeCgroup(cgroup.Group(limits.Cgroup)) }

func removeCgroup(group cgroup.Group) {
	if err := group.Remove(); err != nil {
		log.Printf("daemon: %v", err)
	}
}

// Remains lists the process's tree, and any other process in its cgroup, which has lost every mark of the tree.
// It moves the spared scripts out of the cgroup, as the cgroup's removal would kill them.
func (p *Process) Remains() ([]proc.Process, error) {
	members := p.cgroup.Members() // These are read first, so that no process is missing from the scan for being new.
	tree, err := p.parent.scanner.Tree(p.Root)
	for _, pid := range members {
		if !slices.ContainsFunc(tree, func(member proc.Process) bool { return member.PID == pid }) {
			if stray, lives := proc.Find(pid); lives {
				tree = append(tree, stray)
			}
		}
	}
	spared, tree := p.split(tree)
	for _, member := range spared {
		if slices.Contains(members, member.PID) {
			if err := p.cgroup.Evict(member.PID); err != nil && !errors.Is(err, syscall.ESRCH) {
				log.Printf("daemon: %v", err)
			}
		}
	}
	return tree, err
}

// KillCgroup kills every process in the cgroup in one step. It does nothing if there is no cgroup.
func (p *Process) KillCgroup() { p.cgroup.Kill() }
