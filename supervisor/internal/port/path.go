package port

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/account"
	"gpm/supervisor/internal/fds"
)

// Programs remove a socket's file before they listen, which would cut off their
// siblings. A second, hidden link to the file lets gpm put it back.
func hiddenLink(a Address) string {
	return filepath.Join(filepath.Dir(a.Path), "."+filepath.Base(a.Path)+".gpm")
}

// onPath changes a socket's files with the rights of the user who made them.
func (g *group) onPath(change func(Address)) {
	report(account.Do(g.user, func() error {
		change(g.address)
		return nil
	}))
}

// keepPath puts back whichever of a Unix socket's two files is missing.
func (g *group) keepPath() {
	a := g.address
	if a.Path == "" {
		return
	}
	_, visible := os.Lstat(a.Path)
	if _, hidden := os.Lstat(hiddenLink(a)); (visible == nil) != (hidden == nil) {
		g.onPath(func(a Address) { _, _ = os.Link(a.Path, hiddenLink(a)), os.Link(hiddenLink(a), a.Path) })
	}
}

// IsLost reports whether both files of a Unix socket have gone. The next lease makes them anew.
func (a Address) IsLost() bool {
	if a.Path == "" {
		return false
	}
	_, visible := os.Lstat(a.Path)
	_, hidden := os.Lstat(hiddenLink(a))
	return errors.Is(visible, os.ErrNotExist) && hidden != nil
}

// regainPath is for a lease. A socket cannot be bound twice, so one that has lost both files gives way to a new one.
func (g *group) regainPath() error {
	if g.address.IsLost() {
		if err := g.listen(catchAll); err != nil {
			return err
		}
		lost, last := g.catchAll(), len(g.sockets)-1
		g.sockets[0], g.sockets[last] = g.sockets[last], lost
		g.remove(lost)
	}
	g.keepPath()
	return nil
}

// AskMode gives a Unix socket's file the mode with which its app would have made it.
// If the last instance asked for the same, the file keeps what that one has changed since.
func (s *Set) AskMode(address Address, mode os.FileMode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.find(address); g != nil && g.catchAll().Mode != mode {
		g.catchAll().Mode = mode
		g.onPath(func(a Address) {
			if os.Chmod(hiddenLink(a), mode) != nil { // The other name may be gone for a moment.
				report(os.Chmod(a.Path, mode))
			}
		})
		report(g.save(g.catchAll()))
	}
}

func removePath(a Address) {
	ours, err := os.Lstat(hiddenLink(a))
	if current, _ := os.Lstat(a.Path); err == nil && os.SameFile(ours, current) {
		report(os.Remove(a.Path))
	}
	_ = os.Remove(hiddenLink(a)) // The app may have removed its folder.
}

// removeStale removes the files of a socket on which nothing listens.
func removeStale(a Address) {
	for _, path := range []string{a.Path, hiddenLink(a)} {
		if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
			continue
		}
		if fd, err := fds.Socket(unix.AF_UNIX); err == nil {
			if errors.Is(unix.Connect(fd, &unix.SockaddrUnix{Name: path}), unix.ECONNREFUSED) {
				report(os.Remove(path))
			}
			fds.Close(fd)
		}
	}
}
