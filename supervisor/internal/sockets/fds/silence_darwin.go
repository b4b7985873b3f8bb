package fds

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Silence returns a pipe that yields nothing and never ends.
// The descriptor is also the pipe's writer, so it depends on no other process.
func Silence() (int, error) {
	folder, err := os.MkdirTemp("", "gpm")
	if err != nil {
		return -1, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "input")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return -1, err
	}
	return unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
}
