package keeper

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// self is the keeper's own binary, even after the file has been replaced.
func self() string { return "/proc/self/exe" }

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// peak is zero if it may be the keeper's own, which a child has until its exec.
func peak(child *syscall.Rusage) int64 {
	var own syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &own) != nil || child.Maxrss <= own.Maxrss {
		return 0
	}
	return child.Maxrss << 10
}
