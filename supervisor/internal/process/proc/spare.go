package proc

import (
	"math"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"
)

// Spare watches for a moment, and returns the idle cores and the bytes that a further process could have.
// What cannot be read is no limit.
func Spare() (cores float64, memory uint64) {
	const moment = 400 * time.Millisecond
	before, began := cpuLeft(), time.Now()
	time.Sleep(moment)
	after, span := cpuLeft(), time.Since(began).Seconds()
	cores, memory = math.Inf(1), cgroupMemoryLeft()
	for limit, was := range before {
		cores = min(cores, after[limit].cores+(after[limit].seconds-was.seconds)/span)
	}
	if machine, err := mem.VirtualMemory(); err == nil {
		memory = min(memory, machine.Available)
	}
	return cores, memory
}

// allowance leaves so many cores, plus the rate at which its seconds grow.
type allowance struct{ cores, seconds float64 }

// cpuLeft has one for the processors that affinity allows, and one for each cgroup with a quota.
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
