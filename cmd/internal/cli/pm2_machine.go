package cli

import (
	"os"
	"runtime"

	"github.com/shirou/gopsutil/v3/host"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"

	"gpm/ipc"
)

// machineInfo describes this machine. A figure that the system does not give is zero.
type machineInfo struct {
	Name      string     `json:"name"`
	Platform  string     `json:"platform"`
	Kernel    string     `json:"kernel"`
	CPUs      int        `json:"cpus"`
	Memory    ipc.Size   `json:"memory"`
	Available ipc.Size   `json:"available_memory"`
	Load      [3]float64 `json:"load"`
	Uptime    uint64     `json:"uptime_seconds"`
}

// describeMachine returns the figures that need no sampling.
func describeMachine() machineInfo {
	h := machineInfo{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPUs: runtime.NumCPU()}
	h.Name, _ = os.Hostname()
	h.Kernel, _ = host.KernelVersion()
	h.Uptime, _ = host.Uptime()
	if memory, err := mem.VirtualMemory(); err == nil {
		h.Memory = ipc.Size(memory.Total)
		h.Available = ipc.Size(memory.Available)
	}
	if average, err := load.Avg(); err == nil {
		h.Load = [3]float64{average.Load1, average.Load5, average.Load15}
	}
	return h
}
