// Package rundir is the folder of the sockets and files that children use.
package rundir

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/supervisor/internal/node/preload"
	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/store"
)

const (
	ownFolder = "run"
	// Other users cannot enter the home, so their apps' sockets and files are here. Root owns every folder.
	guestFolder = "/run/gpm"
)

// Dir is the run folder of one home. In its methods, a nil user means the daemon's own user.
type Dir struct {
	Home      string
	KeeperPID int

	installing sync.Mutex
}

func (d *Dir) root(user *revision.Account) string {
	if user == nil {
		return filepath.Join(d.Home, ownFolder)
	}
	return filepath.Join(guestFolder, string(store.KeyOf(d.Home)))
}

// Path names a socket or a file for an app's processes of one user.
// Apps share a folder, as making one costs as much as a spawn.
func (d *Dir) Path(user *revision.Account, app store.Key, name string) string {
	return filepath.Join(d.root(user), string(app)+"."+name)
}

// Dialable returns a name for a socket's path that a child can connect to.
func (d *Dir) Dialable(path string) string {
	if len(path) <= addr.LongestPath {
		return path
	}
	return d.shortHome() + path[len(d.Home):]
}

func (d *Dir) make(user *revision.Account) error {
	root := d.root(user)
	if user == nil {
		return os.MkdirAll(root, 0o700)
	}
	// The modes hold whatever the umask.
	return errors.Join(os.MkdirAll(root, 0o711), os.Chmod(guestFolder, 0o711), os.Chmod(root, 0o711))
}

// Bind gives a socket a path that is its user's alone.
func (d *Dir) Bind(user *revision.Account, fd int, path string) error {
	bind := func(folder string) error {
		return unix.Bind(fd, &unix.SockaddrUnix{Name: filepath.Join(folder, filepath.Base(path))})
	}
	if user == nil && bind(filepath.Dir(path)) == nil {
		return nil
	}
	if err := d.make(user); err != nil {
		return err
	}
	_ = os.Remove(path) // A daemon that died before its spawn has left it.
	return cmp.Or(ipc.WithShortPath(filepath.Dir(path), bind), grant(path, user))
}

// Write is atomic but not synced: after a power cut, the file is made anew from the saved state.
func (d *Dir) Write(user *revision.Account, path string, data []byte) error {
	// The file's user can make it any size.
	old, _ := account.ReadFile(path, nil, ipc.Size(len(data)))
	if string(old) == string(data) { // The disk may be full.
		return nil
	}
	if err := cmp.Or(d.make(user), os.WriteFile(path+".new", data, 0o600), grant(path+".new", user)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func grant(path string, user *revision.Account) error {
	if user == nil {
		return nil
	}
	return errors.Join(os.Chmod(path, 0o600), os.Chown(path, int(user.Uid), int(user.Gid)))
}

// InstallPreload writes the preload where a user can read it, and returns the script's path.
func (d *Dir) InstallPreload(user *revision.Account) (string, error) {
	d.installing.Lock()
	defer d.installing.Unlock()
	if err := d.make(user); err != nil {
		return "", err
	}
	return preload.Install(d.root(user))
}

// Clear empties the folder. It must be called only while no child runs.
// For saved apps it keeps the files that a start would have to write, as the disk may be full by then.
func (d *Dir) Clear(hasSaved bool) (err error) {
	if os.Geteuid() == 0 {
		_ = os.RemoveAll(d.root(new(revision.Account))) // In a container /run may be read-only, and then it is empty.
	}
	if !hasSaved {
		return os.RemoveAll(d.root(nil))
	}
	entries, _ := os.ReadDir(d.root(nil)) // Without the folder, there are none.
	for _, entry := range entries {
		path := filepath.Join(d.root(nil), entry.Name())
		if filepath.Ext(path) != ".json" && !preload.IsInstalled(path) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
