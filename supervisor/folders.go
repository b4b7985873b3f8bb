package supervisor

import (
	"errors"
	"os"
	"path/filepath"

	"gpm/supervisor/internal/preload"
	"gpm/supervisor/internal/revision"
)

const (
	runFolder = "run"
	// Other users cannot enter the home, so their apps' sockets and files are here. Root owns every folder.
	guestRunFolder = "/run/gpm"
)

func (s *Supervisor) runRoot(user *revision.Account) string {
	if user == nil {
		return filepath.Join(s.home, runFolder)
	}
	return filepath.Join(guestRunFolder, keyOf(s.home))
}

// folder holds the sockets and the config file for the app's processes of one user.
func (a *app) folder(user *revision.Account) string { return filepath.Join(a.runRoot(user), a.key) }

func (a *app) makeFolder(user *revision.Account) error {
	if user == nil {
		return os.MkdirAll(a.folder(nil), 0o700)
	}
	err := os.MkdirAll(a.folder(user), 0o711)
	for _, folder := range []string{guestRunFolder, a.runRoot(user), a.folder(user)} {
		err = errors.Join(err, os.Chmod(folder, 0o711)) // whatever the umask
	}
	return err
}

// grant makes a file its user's alone.
func grant(path string, user *revision.Account) error {
	if user == nil {
		return nil
	}
	return errors.Join(os.Chmod(path, 0o600), os.Chown(path, int(user.Uid), int(user.Gid)))
}

func (a *app) removeFolders() error {
	return errors.Join(os.RemoveAll(a.folder(nil)), removeGuests(a.folder(new(revision.Account))))
}

func (s *Supervisor) removeRunRoots() error {
	return errors.Join(os.RemoveAll(s.runRoot(nil)), removeGuests(s.runRoot(new(revision.Account))))
}

func removeGuests(folder string) error {
	if _, err := os.Lstat(folder); err != nil || os.Geteuid() != 0 {
		return nil //nolint:nilerr // There is none of this daemon's.
	}
	return os.RemoveAll(folder)
}

func (s *Supervisor) preloadOption(user *revision.Account) (string, error) {
	s.installing.Lock()
	defer s.installing.Unlock()
	return preload.Install(s.runRoot(user))
}
