package port

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ChmodSocket changes the mode of a socket's file, and of nothing else.
// An app's user may have put a link in the file's place, which a root daemon must not follow.
func ChmodSocket(path string, mode os.FileMode) error {
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, _ := file.Stat(); !isSocket(info) {
		return fmt.Errorf("%s is no longer a socket; remove it", path)
	}
	return os.Chmod(fmt.Sprint("/proc/self/fd/", file.Fd()), mode)
}
