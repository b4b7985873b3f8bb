package proc

import (
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// Memory returns the process's resident bytes, or 0 if it has gone.
func (p Process) Memory() uint64 {
	memory, err := (&process.Process{Pid: int32(p.PID)}).MemoryInfo()
	if err != nil {
		return 0
	}
	return memory.RSS
}

// CPUTime returns the processor time that the process has used, or 0 if it has gone.
func (p Process) CPUTime() time.Duration {
	times, err := (&process.Process{Pid: int32(p.PID)}).Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// NearFileLimit cannot tell here.
func (p Process) NearFileLimit() (limit uint64, near bool) { return 0, false }
