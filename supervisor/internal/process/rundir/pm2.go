package rundir

import (
	"cmp"
	"errors"
	"log"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/supervisor/internal/sockets/fds"
)

const pm2Folder = "pm2"

// PM2Home is the folder of PM2's sockets, by a path that is short enough for a socket's name to follow.
func (d *Dir) PM2Home() string {
	return filepath.Dir(d.Dialable(filepath.Join(d.Home, pm2Folder, "interactor.sock")))
}

// ListenForPM2 opens a socket in PM2Home. Only the home's owner may connect to it.
func (d *Dir) ListenForPM2(name string) (fd int, err error) {
	folder := filepath.Join(d.Home, pm2Folder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return -1, err
	}
	if fd, err = fds.Socket(unix.AF_UNIX); err != nil {
		return -1, err
	}
	err = ipc.WithShortPath(folder, func(short string) error {
		path := filepath.Join(short, name)
		if other, err := net.Dial("unix", path); err == nil {
			other.Close()
			log.Printf("daemon: a PM2 was started in %s while gpm did not run; it loses %s, so end it", folder, name)
		}
		_ = os.Remove(path) // If the file stays, the bind fails.
		return cmp.Or(unix.Bind(fd, &unix.SockaddrUnix{Name: path}), os.Chmod(path, 0o600))
	})
	if err = errors.Join(err, unix.Listen(fd, unix.SOMAXCONN), unix.SetNonblock(fd, true)); err != nil {
		fds.Close(fd)
	}
	return fd, err
}
