package cgroup

import (
	"path"
	"strconv"
)

// Evict moves a process to gpm's own cgroup, so that the end of this one does not kill it.
func (g Group) Evict(pid int) error {
	return Group(path.Join(path.Dir(string(g)), leafName)).write("cgroup.procs", strconv.Itoa(pid))
}
