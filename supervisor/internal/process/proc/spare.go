package proc

import (
	"math"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"
)

// Spare watches for a moment, and returns the idle cores and the bytes that a further process could have.
// A limit that cannot be read is ignored.
func Spare() (cores float64, memory uint64) {
	const moment = 400 * time.Millisecond
	before := cpuLeft()
	began := time.Now()
	time.Sleep(moment)
	after := cpuLeft()
	span := time.Since(began).Seconds()
	cores = math.Inf(1)
	memory = cgroupMemoryLeft()
	for limit, was := range before {
		cores = min(cores, after[limit].cores+(after[limit].seconds-was.seconds)/span)
	}
	if machine, err := mem.VirtualMemory(); err == nil {
		memory = min(memory, machine.Available)
	}
	return cores, memory
}

// allowance is one reading of a CPU limit. The idle cores are its cores plus the rate at which its seconds grow.
type allowance struct{ cores, seconds float64 }

// cpuLeft returns an allowance for the processors that affinity allows, and another for each cgroup with a quota.
func cpuLeft() map[string]allowance {
	left := cgroupCPULeft()
	times, _ := cpu.Times(true)
	for _, each := range times {
		if mayRunOn(each.CPU) {
			left[""] = allowance{seconds: left[""].seconds + each.Idle + each.Iowait}
		}
	}
	return left
}
