package proc

import (
	"slices"
	"strconv"
)

// AnyThreadBusy is [Busy] for a process whose first thread only waits for the others, as a JVM's does.
func AnyThreadBusy(pid int) bool {
	folder := strconv.Itoa(pid) + "/task/"
	threads, _ := entries("/proc/" + folder) // A process that has gone has none.
	buffer := make([]byte, 1024)
	return slices.ContainsFunc(threads, func(thread string) bool {
		stat, _ := readStat(folder+thread, buffer)
		return stat.busy
	})
}
