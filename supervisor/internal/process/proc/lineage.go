package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

// Args returns the command line, which is empty if the process has gone.
func (p Process) Args() []string {
	args, _ := (&process.Process{Pid: int32(p.PID)}).CmdlineSlice()
	return args
}

// Inherits reports whether a process writes to its parent's standard output, and is no child of Node's fork().
func (p Process) Inherits() bool {
	own, err := os.Readlink("/proc/" + strconv.Itoa(p.PID) + "/fd/1")
	// A link that cannot be read counts as different.
	parents, _ := os.Readlink("/proc/" + strconv.Itoa(p.Parent) + "/fd/1")
	variables, _ := (&process.Process{Pid: int32(p.PID)}).Environ()
	forked := slices.ContainsFunc(variables, func(variable string) bool {
		return strings.HasPrefix(variable, "NODE_CHANNEL_FD=")
	})
	return err == nil && own == parents && !forked
}
