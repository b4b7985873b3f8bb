// Package handlers finds out which signals a running program handles.
//
// The kernel knows which signals a process catches. But most runtimes catch SIGINT and SIGTERM whether or not
// the program has asked for them, so each runtime needs a look of its own.
package handlers

import (
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/process/stopsignal"
)

// Inspector is proc.Inspect, or a function that has a process with the right to inspect call proc.Inspect.
type Inspector func(pid int) (proc.Inspection, error)

// Of returns the handling of each process, by pid.
func Of(tree []proc.Process, inspect Inspector) map[int]stopsignal.Handling {
	handling := map[int]stopsignal.Handling{}
	for _, p := range tree {
		handling[p.PID] = of(p, inspect)
	}
	return handling
}
