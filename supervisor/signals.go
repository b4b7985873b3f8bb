package supervisor

import (
	"fmt"
	"slices"
	"syscall"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/revision"
)

func (t *task) signal(ids []int, signal ipc.Signal) error {
	sent := false
	for _, s := range t.selected(ids) {
		p := s.occupant()
		if p == nil {
			continue
		}
		for _, pid := range t.signalled(p) {
			if err := syscall.Kill(pid, syscall.Signal(signal)); err != nil {
				return fmt.Errorf("cannot signal pid %d: %w", pid, err)
			}
			sent = true
			t.say(s, "sent %s to pid %d", signal, pid)
		}
	}
	if !sent {
		return fmt.Errorf("nothing runs that could get %s; `gpm start` starts it", signal)
	}
	return nil
}

// signalled returns the pids that a signal to an instance is meant for.
func (a *app) signalled(p *process) []int {
	return serverPIDs(p.revision, p.root, a.tree(p), a.ports.LeasesOf(p.key))
}

// serverPIDs are those of the app itself: behind a package manager, the server's.
func serverPIDs(r *revision.Revision, root proc.Root, tree []proc.Process, leases []port.Lease) []int {
	if servers := listeningPIDs(tree, leases); r.Wraps() && len(servers) > 0 {
		return servers
	}
	return []int{root.PID}
}

func listeningPIDs(tree []proc.Process, leases []port.Lease) (pids []int) {
	for _, member := range tree {
		if slices.ContainsFunc(leases, func(lease port.Lease) bool { return lease.Listening && lease.PID == member.PID }) {
			pids = append(pids, member.PID)
		}
	}
	return pids
}
