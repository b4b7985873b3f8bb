package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

// Sockets returns the inodes of the sockets that the processes hold. With an
// error, some process could not be read and the set may be incomplete.
func Sockets(tree []Process) (map[uint64]bool, error) {
	var failure error
	inodes := map[uint64]bool{}
	for _, p := range tree {
		dir := "/proc/" + strconv.Itoa(p.PID) + "/fd/"
		names, err := entries(dir)
		for _, name := range names {
			var link string
			if link, err = os.Readlink(dir + name); errors.Is(err, os.ErrPermission) {
				break
			}
			if digits, isSocket := strings.CutPrefix(link, "socket:["); isSocket {
				inode, _ := strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
				inodes[inode] = true
			}
		}
		if err != nil && !errors.Is(err, os.ErrNotExist) && !exiting(p) {
			failure = err
		}
	}
	return inodes, failure
}

// exiting reports whether a process is exiting, which is another reason why its descriptors cannot be read.
func exiting(p Process) bool { return p.Memory() == 0 }
