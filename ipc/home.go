package ipc

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// SocketName is the name of the control socket in a home.
const SocketName = "gpm.sock"

// ErrNoDaemon means that no daemon runs in a home.
var ErrNoDaemon = errors.New("no daemon is running; `gpm start` starts one")

// Home returns gpm's folder as an absolute path: $GPM_HOME, or else ~/.gpm.
func Home() (string, error) {
	if home := os.Getenv("GPM_HOME"); home != "" {
		return filepath.Abs(home)
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot find gpm's home: %w; set GPM_HOME", err)
	}
	return filepath.Join(user, ".gpm"), nil
}

type dialError struct{ error }

func (e *dialError) Unwrap() error { return e.error }

// Dial connects to the control socket in home, however long its path.
func Dial(home string) (net.Conn, error) {
	var conn net.Conn
	err := WithShortPath(home, func(dir string) (err error) {
		conn, err = net.Dial("unix", filepath.Join(dir, SocketName))
		return err
	})
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED):
		return nil, &dialError{ErrNoDaemon}
	case errors.Is(err, os.ErrPermission):
		return nil, &dialError{fmt.Errorf("%s is another user's gpm home; run as that user, or set GPM_HOME", home)}
	}
	return nil, &dialError{fmt.Errorf("cannot reach the daemon in %s: %w", home, err)}
}
