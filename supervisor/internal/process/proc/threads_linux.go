package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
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

var errNeedsScan = errors.New("a process of the tree has ended, and its children may have another parent now")

// Descendants returns a process's tree. Unlike a scan, it reads no other process.
// It fails if any process of the tree has ever ended, or if the kernel does not list children.
func Descendants(pid int) (found []Process, _ error) {
	buffer := make([]byte, 1024)
	for queue := []string{strconv.Itoa(pid)}; len(queue) > 0; queue = queue[1:] {
		p, err := readStat(queue[0], buffer)
		if err != nil {
			return nil, err
		}
		if p.reaper || p.Zombie {
			return nil, errNeedsScan
		}
		children, err := childrenOf(queue[0])
		if err != nil {
			return nil, err
		}
		found, queue = append(found, p), append(queue, children...)
	}
	return found, nil
}

// childrenOf asks each thread, as a child is listed under the thread that has forked it.
func childrenOf(pid string) (children []string, _ error) {
	folder := "/proc/" + pid + "/task/"
	threads, err := entries(folder)
	if err != nil {
		return nil, err
	}
	for _, thread := range threads {
		list, err := os.ReadFile(folder + thread + "/children")
		if err != nil {
			return nil, err
		}
		children = append(children, strings.Fields(string(list))...)
	}
	return children, nil
}
