package proc

import (
	"fmt"
	"os"
	"syscall"
)

// OwnBinary names the file that this process runs, even after the file has been replaced.
// It returns an empty string without /proc.
func OwnBinary() string {
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		return ""
	}
	file, _ := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(file.Dev, ":", file.Ino)
}
