package fds

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Silence returns a pipe that yields nothing and never ends.
// The descriptor is also the pipe's writer, so it depends on no other process.
func Silence() (int, error) {
	ends, err := Pipe()
	if err != nil {
		return -1, err
	}
	defer Close(ends[:]...)
	// The app may open the pipe again as /dev/stdin, also as another user.
	if err := unix.Fchmod(ends[0], 0o644); err != nil {
		return -1, err
	}
	return unix.Open("/proc/self/fd/"+strconv.Itoa(ends[0]), unix.O_RDWR|unix.O_CLOEXEC, 0)
}
