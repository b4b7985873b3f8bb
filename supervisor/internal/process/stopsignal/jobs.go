package stopsignal

import (
	"slices"
	"syscall"

	"gpm/supervisor/internal/process/launcher"
)

// A worker often does its job in a child process, which a signal would end at once.
// So the child's signal waits while the worker handles its own.

// waiters catch a signal only to wait for the program that they run, and leave it to gpm to signal that program.
var waiters = []string{"go", "make", "cargo", "time", "timeout", "flock", "su", "runuser"}

// finisherOf returns the ancestor whose job a process may be, or 0.
func finisherOf(child launcher.Process, tree launcher.Tree, handling map[int]Handling) int {
	listens := func(p launcher.Process) bool { return p.Listens }
	if child.Listens || slices.ContainsFunc(tree.Below(child.PID), listens) {
		return 0
	}
	for p := child; ; {
		at := slices.IndexFunc(tree, func(parent launcher.Process) bool { return parent.PID == p.Parent })
		if at < 0 {
			return 0
		}
		p = tree[at]
		h := handling[p.PID]
		switch {
		case tree.Launches(p) || slices.Contains(waiters, h.Program):
		case p.IsShell() && !h.Handled.Has(syscall.SIGTERM): // The script has no trap.
		case p.IsShell() && !isScriptsJob(handling[child.PID]):
			return 0
		case h.Handled.Has(syscall.SIGINT) || h.Handled.Has(syscall.SIGTERM):
			return p.PID
		}
	}
}

// isScriptsJob is for the child of a script with a trap. A shell passes on no signal, so a child that may handle one
// must get it from gpm. So must a sleep, as the trap runs only when the sleep has ended.
func isScriptsJob(child Handling) bool {
	handlesSIGINT := child.Handled.Has(syscall.SIGINT) && !slices.Contains([]string{"sh", "dash"}, child.Program)
	return child.Program != "sleep" && !child.Handled.Has(syscall.SIGTERM) && !handlesSIGINT
}
