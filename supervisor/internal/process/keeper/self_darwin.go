package keeper

import (
	"os"
	"syscall"
)

func self() string {
	path, _ := os.Executable() // If this fails, the fork that follows reports an error.
	return path
}

// becomeSubreaper does nothing: on macOS orphans fall to launchd.
func becomeSubreaper() error { return nil }

// anonymousFile returns a file that has no name.
func anonymousFile(name string) (*os.File, error) {
	file, err := os.CreateTemp("", name)
	if err == nil {
		_ = os.Remove(file.Name()) // The file works all the same.
	}
	return file, err
}

func peak(child *syscall.Rusage) int64 { return child.Maxrss }
