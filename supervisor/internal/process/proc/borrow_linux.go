package proc

import "golang.org/x/sys/unix"

// Borrow copies a descriptor of another process. It needs the right to trace that process.
func Borrow(pid, fd int) (int, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, fd, 0)
}
