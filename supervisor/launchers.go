package supervisor

import (
	"slices"

	"gpm/supervisor/internal/launcher"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
)

// examine finds out what tells a launcher from a server. A process on its own needs no look.
func examine(tree []proc.Process, leases []port.Lease, survey *port.Survey) (examined launcher.Tree) {
	for _, member := range tree {
		p := launcher.Process{PID: member.PID, Parent: member.Parent}
		if len(tree) > 1 {
			listening, _ := survey.Listening([]proc.Process{member})
			p.Listens = slices.ContainsFunc(leases, func(lease port.Lease) bool { return lease.Listening && lease.PID == member.PID }) ||
				slices.ContainsFunc(listening, func(address port.Address) bool { return !port.IsEphemeral(address.TCP.Port()) })
			p.Args, p.Inherits = member.Args(), member.Inherits()
		}
		examined = append(examined, p)
	}
	return examined
}

// stopper sends the stop signal so that each process gets it once.
type stopper struct {
	send func(pid int)
	// waiting has, for each launcher, the processes that must have gone before it gets the signal.
	waiting map[int]launcher.Tree
}

func (s *stopper) begin(tree launcher.Tree) {
	s.waiting = map[int]launcher.Tree{}
	for _, p := range tree {
		if tree.Launches(p) {
			s.waiting[p.PID] = tree.Below(p.PID)
		} else {
			s.send(p.PID)
		}
	}
}

// follow signals the launchers that have outlived what they started, as a watcher does.
func (s *stopper) follow(tree []proc.Process) {
	lives := func(p launcher.Process) bool {
		return slices.ContainsFunc(tree, func(member proc.Process) bool { return member.PID == p.PID })
	}
	for pid, below := range s.waiting {
		if !slices.ContainsFunc(below, lives) {
			if delete(s.waiting, pid); lives(launcher.Process{PID: pid}) {
				s.send(pid)
			}
		}
	}
}
