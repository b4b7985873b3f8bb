package watch

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Kernels before 5.11 allow 8192 watches, which one editor can use up.
const fewestWatches = 16384

// Probe watches a folder, and tells how many more the kernel allows.
func Probe() (string, error) {
	const moreWatches = "; run `sysctl fs.inotify.max_user_watches=524288`, or set watch_poll"
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err == nil {
		defer unix.Close(fd)
		_, err = unix.InotifyAddWatch(fd, "/", unix.IN_CREATE)
	}
	watches, instances := limit("max_user_watches"), limit("max_user_instances")
	switch {
	case errors.Is(err, unix.EMFILE):
		return "", errors.New("this user has no inotify instance left; " +
			"run `sysctl fs.inotify.max_user_instances=1024`, or set watch_poll")
	case errors.Is(err, unix.ENOSPC):
		return "", errors.New("this user has no inotify watch left" + moreWatches)
	case err != nil:
		return "", fmt.Errorf("inotify: %w; set watch_poll", err)
	case watches == 0:
		return "inotify works, and its limits cannot be read", nil
	case watches < fewestWatches:
		return "", fmt.Errorf("this user may watch only %d folders%s", watches, moreWatches)
	}
	return fmt.Sprintf("inotify lets this user watch %d folders, for %d apps", watches, instances), nil
}

// limit is 0 if it cannot be read.
func limit(name string) int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/" + name)
	number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return number
}
