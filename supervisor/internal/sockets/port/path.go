package port

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// Programs remove a socket's file before they listen, which would cut off their
// siblings. A second, hidden link to the file lets gpm put it back.
func hiddenLink(a addr.Address) string {
	return filepath.Join(filepath.Dir(a.Path), "."+filepath.Base(a.Path)+".gpm")
}

// onPath changes a socket's files with the rights of the user who made them.
func (g *group) onPath(change func(addr.Address)) {
	report(account.Do(g.user, func() error {
		change(g.address)
		return nil
	}))
}

// keepPath puts back whichever of a Unix socket's two files is missing. It reports whether it has seen neither.
func (g *group) keepPath() (unseen bool) {
	a := g.address
	if a.Path == "" {
		return false
	}
	visible, _ := os.Lstat(a.Path)
	hidden, _ := os.Lstat(hiddenLink(a))
	if (visible == nil) != (hidden == nil) && isSocket(cmp.Or(visible, hidden)) {
		g.onPath(func(a addr.Address) { _, _ = os.Link(a.Path, hiddenLink(a)), os.Link(hiddenLink(a), a.Path) })
	}
	return visible == nil && hidden == nil
}

func isSocket(info os.FileInfo) bool { return info != nil && info.Mode().Type() == os.ModeSocket }

// Loss is an error if both files of a Unix socket have gone. It cannot be bound twice, so only a new one would help.
func Loss(a addr.Address) error {
	if a.Path == "" {
		return nil
	}
	_, visible := os.Lstat(a.Path)
	if _, hidden := os.Lstat(hiddenLink(a)); !errors.Is(visible, os.ErrNotExist) || hidden == nil {
		return nil
	}
	return fmt.Errorf("the file of %s has gone, so no client reaches it; `gpm stop` and then `gpm start` make it anew", a)
}

// tendPath keeps the files, and tells once of their loss.
func (g *group) tendPath() {
	var loss error
	if unseen := g.keepPath(); unseen {
		loss = Loss(g.address)
	}
	if loss != nil && !g.toldLoss && g.set.Lost != nil {
		g.set.Lost(loss)
	}
	g.toldLoss = loss != nil
}

// AskMode gives a Unix socket's file the mode with which its app would have made it.
// If the last instance asked for the same, the file keeps what that one has changed since.
func (s *Set) AskMode(address addr.Address, mode os.FileMode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.find(address); g != nil && g.catchAll().Mode != mode {
		g.catchAll().Mode = mode
		g.onPath(func(a addr.Address) {
			if ChmodSocket(hiddenLink(a), mode) != nil { // The other name may be gone for a moment.
				report(ChmodSocket(a.Path, mode))
			}
		})
		report(g.save(g.catchAll()))
	}
}

func removePath(a addr.Address) {
	ours, err := os.Lstat(hiddenLink(a))
	if current, _ := os.Lstat(a.Path); err == nil && os.SameFile(ours, current) {
		report(os.Remove(a.Path))
	}
	_ = os.Remove(hiddenLink(a)) // The app may have removed its folder.
}

// removeStale removes the files of a socket on which nothing listens.
func removeStale(a addr.Address) {
	for _, path := range []string{a.Path, hiddenLink(a)} {
		if info, _ := os.Lstat(path); !isSocket(info) {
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
