package proc

import "golang.org/x/sys/unix"

// Borrow fails, as macOS cannot copy a descriptor of another process.
func Borrow(int, int) (int, error) { return -1, unix.ENOSYS }
