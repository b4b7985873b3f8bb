package kill

import (
	"slices"
	"syscall"
	"time"

	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/process/stopsignal"
)

// Relay carries out a plan of signals, so that each process gets its signal once.
type Relay struct {
	// Sending is called just before each signal. It may be nil.
	Sending func(stopsignal.Step)
	// Latest is when a process gets its signal although its parent is still at work.
	Latest time.Time

	waiting []stopsignal.Step
}

// Begin sends the signals that wait for nothing. Call it from a ladder's Ask.
func (r *Relay) Begin(plan []stopsignal.Step, tree []proc.Process) {
	r.waiting = plan
	r.Follow(tree)
}

// Follow sends the signals whose turn has come. Use it as a ladder's Follow.
func (r *Relay) Follow(tree []proc.Process) {
	present, living := map[int]bool{}, map[int]bool{}
	for _, p := range tree {
		present[p.PID] = true
		living[p.PID] = !p.Zombie
	}
	var later []stopsignal.Step
	for _, step := range r.waiting {
		switch {
		case !present[step.PID]:
		case slices.ContainsFunc(step.After, func(pid int) bool { return living[pid] }),
			living[step.Parent] && time.Now().Before(r.Latest):
			later = append(later, step)
		default:
			if r.Sending != nil {
				r.Sending(step)
			}
			_ = syscall.Kill(step.PID, step.Signal) // The process may have exited.
		}
	}
	r.waiting = later
}
