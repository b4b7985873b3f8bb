package keeper

import "golang.org/x/sys/unix"

// self is the keeper's own binary, even after the file has been replaced.
func self() string { return "/proc/self/exe" }

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
