package proc

import (
	"iter"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const ownCgroups, cgroupMount = "/proc/self/cgroup", "/sys/fs/cgroup"

// CPUs counts the processors that affinity and the cgroup quota allow.
func CPUs() int { return min(runtime.NumCPU(), quota(ownCgroups, cgroupMount)) }

// quota returns the tightest CPU quota, rounded up, of the process's cgroup and the cgroups above it.
func quota(membership, mount string) int {
	cpus := math.MaxInt
	for dir := range cgroups(membership, mount, "cpu") {
		if cores := quotaOf(dir); cores > 0 {
			cpus = min(cpus, int(math.Ceil(cores)))
		}
	}
	return cpus
}

// cgroups lists the folders of the process's cgroup and of the cgroups above it, in versions 1 and 2.
func cgroups(membership, mount, controller string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(contents(membership)) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), controller) {
				continue
			}
			for group := filepath.Join("/", fields[2]); ; group = filepath.Dir(group) {
				if !yield(filepath.Join(mount, fields[1], group)) {
					return
				}
				if group == "/" {
					break
				}
			}
		}
	}
}

// quotaOf returns a cgroup's quota in cores, or at most 0 if it has no quota.
// Version 2 has the file cpu.max, and version 1 has the other two files.
func quotaOf(dir string) float64 {
	version1 := contents(dir+"/cpu.cfs_quota_us") + contents(dir+"/cpu.cfs_period_us")
	limit := strings.Fields(contents(dir+"/cpu.max") + version1)
	if len(limit) != 2 || number(limit[1]) <= 0 {
		return 0
	}
	return number(limit[0]) / number(limit[1])
}

func mayRunOn(processor string) bool {
	var allowed unix.CPUSet
	return unix.SchedGetaffinity(0, &allowed) != nil || allowed.IsSet(int(number(strings.TrimPrefix(processor, "cpu"))))
}

func cgroupCPULeft() map[string]allowance {
	left := map[string]allowance{}
	for dir := range cgroups(ownCgroups, cgroupMount, "cpu") {
		if cores := quotaOf(dir); cores > 0 {
			used := statistic(dir+"/cpu.stat", "usage_usec")/1e6 + number(contents(dir+"/cpuacct.usage"))/1e9
			left[dir] = allowance{cores, -used}
		}
	}
	return left
}

// cgroupMemoryLeft counts as free the files that the kernel would drop first.
func cgroupMemoryLeft() uint64 {
	left := math.Exp2(62)
	for dir := range cgroups(ownCgroups, cgroupMount, "memory") {
		if limit := number(contents(dir+"/memory.max") + contents(dir+"/memory.limit_in_bytes")); limit > 0 {
			used := number(contents(dir+"/memory.current") + contents(dir+"/memory.usage_in_bytes"))
			left = min(left, limit-used+statistic(dir+"/memory.stat", "inactive_file"))
		}
	}
	return uint64(max(left, 0))
}

func statistic(path, name string) float64 {
	for line := range strings.Lines(contents(path)) {
		if value, found := strings.CutPrefix(line, name+" "); found {
			return number(value)
		}
	}
	return 0
}

// number returns 0 for a word such as max.
func number(text string) float64 {
	value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return value
}

// contents returns an empty string for a file that cannot be read.
func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
