package daemon

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gpm/ipc"
)

// With less free space, one rotation of the logs may fill the disk.
const leastFreeSpace = 100 << 20

// CheckHome tries the steps of a daemon's start in a temporary folder.
// That folder is in home, or in the place where home would be made.
func CheckHome(home string) (summary string, err error) {
	place := home
	for _, err := os.Stat(place); errors.Is(err, os.ErrNotExist); _, err = os.Stat(place) {
		place = filepath.Dir(place)
	}
	var stat unix.Stat_t
	if unix.Stat(home, &stat) == nil {
		if err := fitForHome(home, &stat); err != nil {
			return "", err
		}
	}
	trial, err := os.MkdirTemp(place, ".gpm-doctor")
	if err != nil {
		return "", fmt.Errorf("cannot write in %s: %w; set GPM_HOME to a folder that you may write",
			place, errors.Unwrap(err))
	}
	defer os.RemoveAll(trial)
	lock, err := tryLock(trial)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	control, err := listen(trial)
	if err != nil {
		return "", fmt.Errorf("cannot make a socket in %s: %w; set GPM_HOME to a folder on a local disk", place, err)
	}
	defer control.Close()

	var disk unix.Statfs_t
	if err := unix.Statfs(place, &disk); err != nil {
		return "", err
	}
	switch free := ipc.Size(disk.Bavail) * ipc.Size(disk.Bsize); {
	case free < leastFreeSpace:
		return "", fmt.Errorf("%s has only %s free; make room, as with `gpm flush`, or set GPM_HOME", place, free)
	case place != home:
		return fmt.Sprintf("%s can be made, with %s free", home, free), nil
	case stat.Mode&0o077 != 0:
		return "", fmt.Errorf("%s is open to other users; run `chmod 700` on it", home)
	default:
		return fmt.Sprintf("%s is private, with %s free", home, free), nil
	}
}
