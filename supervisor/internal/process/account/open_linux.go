package account

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// mostLinks is the kernel's own limit for one path.
const mostLinks = 40

// openStepwise follows an absolute path one name at a time, and checks each step.
// It holds a descriptor of what it has checked, so the user cannot swap that afterwards.
func openStepwise(path string, uid uint32, check rule) (*os.File, error) {
	w := walk{uid: uid, check: check}
	defer func() { w.at.Close() }()
	if err := w.follow(path); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return os.OpenFile(fmt.Sprint("/proc/self/fd/", w.at.Fd()), readFlags, 0)
}

// walk is a position in the file system.
type walk struct {
	uid   uint32
	check rule
	at    *os.File // opened with O_PATH
	links int
}

func (w *walk) moveTo(file *os.File) {
	w.at.Close()
	w.at = file
}

func (w *walk) follow(path string) error {
	if filepath.IsAbs(path) {
		root, err := os.OpenFile("/", unix.O_PATH, 0)
		if err != nil {
			return err
		}
		w.moveTo(root)
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err := w.enter(name); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) enter(name string) error {
	fd, err := unix.Openat(int(w.at.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	next := os.NewFile(uintptr(fd), filepath.Join(w.at.Name(), name))
	folder, folderErr := w.at.Stat()
	entry, entryErr := next.Stat()
	err = cmp.Or(folderErr, entryErr)
	if err == nil {
		err = w.check(step{path: next.Name(), folder: folder, entry: entry}, w.uid)
	}
	if err == nil && entry.Mode().Type() != os.ModeSymlink {
		w.moveTo(next)
		return nil
	}
	defer next.Close()
	if err != nil {
		return err
	}

	w.links++
	if w.links > mostLinks {
		return unix.ELOOP
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", target)
	if err != nil {
		return err
	}
	return w.follow(string(target[:n]))
}
