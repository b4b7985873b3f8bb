package proc

import (
	"path/filepath"
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

// Program names the file that a process runs, whatever title the process has given itself.
// If the file cannot be read, Program returns the process's name.
func (p Process) Program() string {
	path, err := (&process.Process{Pid: int32(p.PID)}).Exe()
	if err != nil || path == "" {
		return p.Name
	}
	return filepath.Base(strings.TrimSuffix(path, " (deleted)"))
}

// RunsNode reports whether the program is Node, also under a name such as nodejs or node-22.
func (p Process) RunsNode() bool {
	name := strings.TrimRight(p.Program(), "-.0123456789")
	return name == "node" || name == "nodejs" || strings.HasSuffix(name, "MainThread")
}
