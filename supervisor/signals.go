package supervisor

import (
	"fmt"
	"slices"
	"syscall"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
)

func (t *task) signal(ids []int, signal ipc.Signal, toServer bool) error {
	sent := false
	for _, s := range t.selected(ids) {
		p := s.occupant()
		if p == nil {
			continue
		}
		pids := t.signalled(p)
		if toServer {
			pids = examine(t.tree(p), t.ports.LeasesOf(p.key), new(port.Survey)).Servers(p.root.PID)
		}
		for _, pid := range pids {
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

// signalled returns the pids that a signal to an instance is meant for: behind a package manager, the server's.
func (a *app) signalled(p *process) []int {
	if p.revision.Wraps() {
		if servers := listeningPIDs(a.tree(p), a.ports.LeasesOf(p.key)); len(servers) > 0 {
			return servers
		}
	}
	return []int{p.root.PID}
}

func listeningPIDs(tree []proc.Process, leases []port.Lease) (pids []int) {
	for _, member := range tree {
		if slices.ContainsFunc(leases, func(lease port.Lease) bool { return lease.Listening && lease.PID == member.PID }) {
			pids = append(pids, member.PID)
		}
	}
	return pids
}
