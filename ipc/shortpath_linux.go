package ipc

import (
	"os"
	"strconv"
	"syscall"
)

// WithShortPath calls use with a name for dir that is short enough for a socket's address.
func WithShortPath(dir string, use func(short string) error) error {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	return use("/proc/self/fd/" + strconv.Itoa(int(folder.Fd())))
}
