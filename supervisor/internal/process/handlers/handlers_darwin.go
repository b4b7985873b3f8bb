package handlers

import (
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/process/stopsignal"
)

// of knows no handler, as macOS has no /proc. So every process gets SIGINT.
func of(p proc.Process, _ Inspector) stopsignal.Handling {
	return stopsignal.Handling{Program: stopsignal.Unversioned(p.Program())}
}
