package cgroup

import (
	"path"
	"strconv"
)

// Evict moves a process to gpm's own cgroup, so that the removal of this cgroup does not kill the process.
func (g Group) Evict(pid int) error {
	return Group(path.Join(path.Dir(string(g)), leafName)).write("cgroup.procs", strconv.Itoa(pid))
}
