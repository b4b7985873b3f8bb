package keeper

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// self is the path of this process's binary, even after the file has been replaced.
func self() string { return "/proc/self/exe" }

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// anonymousFile lives in memory, so it also works when the disk is full.
func anonymousFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// peak returns the most resident bytes that a child has had.
// It returns zero if the figure may be the keeper's own, as a child shares the keeper's memory until its exec.
func peak(child *syscall.Rusage) int64 {
	var own syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &own) != nil || child.Maxrss <= own.Maxrss {
		return 0
	}
	return child.Maxrss << 10
}
