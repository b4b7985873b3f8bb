package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// ephemeralVariable tells each daemon of a foreground keeper to leave the saved list alone.
const ephemeralVariable = "GPM_EPHEMERAL"

// Foreground is a keeper whose parent stays.
type Foreground struct {
	// Exits says when to call Reap.
	Exits <-chan os.Signal
	pid   int
}

// StartForeground starts a keeper that saves nothing. On Linux, it stops its apps if the caller is killed.
func StartForeground(home string) (*Foreground, error) {
	if err := makeHome(home); err != nil {
		return nil, err
	}
	lock, err := tryLock(home)
	if err != nil {
		return nil, err
	} else if lock == nil {
		return nil, fmt.Errorf("a daemon runs in %s already; end it with `gpm kill`, or set GPM_HOME to another folder",
			home)
	}
	defer lock.Close()
	exits := make(chan os.Signal, 1)
	exits <- syscall.SIGCHLD // An inherited child may have exited already.
	signal.Notify(exits, syscall.SIGCHLD)
	runtime.LockOSThread() // The kernel takes the end of the forking thread for the parent's death.
	pid, err := startKeeper(home, lock, true)
	return &Foreground{exits, pid}, err
}

// Stop has the keeper drain and stop every app, and exit.
func (f *Foreground) Stop() { _ = syscall.Kill(f.pid, syscall.SIGTERM) } // It is not reaped, so the pid is its own.

// Reap collects every child that has exited, the orphans that fall to a first process among them,
// and reports whether the keeper has.
func (f *Foreground) Reap() (ended bool, _ error) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return false, nil
		case pid == f.pid && status != 0:
			return true, errors.New("the keeper has died; gpm.log in gpm's home may say why")
		case pid == f.pid:
			return true, nil
		}
	}
}
