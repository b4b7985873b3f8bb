package keeper

import (
	"os"
	"syscall"
)

func self() string {
	path, _ := os.Executable() // Without it, the fork that follows reports the failure.
	return path
}

// becomeSubreaper does nothing: on macOS orphans fall to launchd.
func becomeSubreaper() error { return nil }

func peak(child *syscall.Rusage) int64 { return child.Maxrss }
