package proc

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// CPUs counts the processors that affinity and the cgroup quota allow.
func CPUs() int { return min(runtime.NumCPU(), quota("/proc/self/cgroup", "/sys/fs/cgroup")) }

// quota returns the tightest CPU quota, rounded up, of the process's cgroup and those above it.
func quota(membership, mount string) int {
	cpus := math.MaxInt
	for line := range strings.Lines(contents(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "cpu") {
			continue
		}
		for group := filepath.Join("/", fields[2]); ; group = filepath.Dir(group) {
			dir := filepath.Join(mount, fields[1], group)
			// Version 2 has the first file, and version 1 the other two.
			version1 := contents(dir+"/cpu.cfs_quota_us") + contents(dir+"/cpu.cfs_period_us")
			limit := strings.Fields(contents(dir+"/cpu.max") + version1)
			if len(limit) == 2 {
				allowed, _ := strconv.Atoi(limit[0])
				if period, _ := strconv.Atoi(limit[1]); allowed > 0 && period > 0 {
					cpus = min(cpus, (allowed-1)/period+1)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return cpus
}

// contents is empty for a file that cannot be read.
func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
