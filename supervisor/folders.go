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

// runFile names a socket or a file for the app's processes of one user. Apps share a folder, as making one costs as much as a spawn.
func (a *app) runFile(user *revision.Account, name string) string {
	return filepath.Join(a.runRoot(user), a.key+"."+name)
}

func (s *Supervisor) makeRunRoot(user *revision.Account) error {
	if user == nil {
		return os.MkdirAll(s.runRoot(nil), 0o700)
	}
	// The modes hold whatever the umask.
	return errors.Join(os.MkdirAll(s.runRoot(user), 0o711), os.Chmod(guestRunFolder, 0o711), os.Chmod(s.runRoot(user), 0o711))
}

// grant makes a file its user's alone.
func grant(path string, user *revision.Account) error {
	if user == nil {
		return nil
	}
	return errors.Join(os.Chmod(path, 0o600), os.Chown(path, int(user.Uid), int(user.Gid)))
}

// clearRunRoots is for when nothing runs. It keeps the files that a start would have to write, as the disk may be full by then.
func (s *Supervisor) clearRunRoots() (err error) {
	if guests := s.runRoot(new(revision.Account)); os.Geteuid() == 0 {
		_ = os.RemoveAll(guests) // In a container /run may be read-only, and then it holds nothing.
	}
	if s.ephemeral || !HasSaved(s.home) {
		return os.RemoveAll(s.runRoot(nil))
	}
	entries, _ := os.ReadDir(s.runRoot(nil)) // Without the folder, there are none.
	for _, entry := range entries {
		if path := filepath.Join(s.runRoot(nil), entry.Name()); filepath.Ext(path) != ".json" && !preload.IsInstalled(path) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
