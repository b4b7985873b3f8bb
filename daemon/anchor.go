package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gpm/ipc"
)

// systemd stops a unit as soon as the unit's main process dies, so neither the keeper nor the daemon can be that
// process. The anchor is the main process in their place. It lasts until both have gone, and does nothing else.

// detachArg follows anchorArg for the short-lived process that starts the anchor.
const detachArg = "detach"

// StartAnchor starts the anchor of the keeper that runs in home.
// The anchor's parent is systemd by the time that StartAnchor returns. systemd waits only for its own children.
func StartAnchor(home string) (pid int, _ error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	starter := exec.Command(self, anchorArg, detachArg)
	starter.Dir = "/"
	starter.Env = ownEnvironment(home)
	starter.Stderr = os.Stderr
	output, err := starter.Output()
	if err != nil {
		return 0, fmt.Errorf("cannot start the unit's main process: %w", err)
	}
	return strconv.Atoi(string(output))
}

func runAnchor(args []string) error {
	if len(args) > 0 {
		return detachAnchor()
	}
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT)
	signal.Ignore(syscall.SIGHUP, syscall.SIGUSR2)
	home, err := ipc.Home()
	if err != nil {
		return err
	}
	go func() {
		<-stops
		stopKeeper(context.Background(), home)
	}()
	return awaitEnd(home)
}

func detachAnchor() error {
	anchor := exec.Command(os.Args[0], anchorArg)
	anchor.Stderr = os.Stderr
	anchor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := anchor.Start(); err != nil {
		return err
	}
	_, err := fmt.Print(anchor.Process.Pid)
	return err
}

// awaitEnd returns when home has neither a keeper nor a daemon. It fails if they were killed.
func awaitEnd(home string) error {
	lock, err := os.OpenFile(filepath.Join(home, lockName), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX)
		if !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", lock.Name(), err)
	}
	// A keeper that quits removes the control socket.
	if _, err := os.Lstat(filepath.Join(home, ipc.SocketName)); err == nil {
		return errors.New("the keeper and the daemon have died; gpm.log in gpm's home may say why")
	}
	return nil
}

// stopKeeper sends SIGTERM to whichever keeper runs in home. It tries again while a keeper is being replaced.
func stopKeeper(ctx context.Context, home string) {
	client := ipc.NewClient(home)
	dead := 0 // A daemon that is shutting down goes on naming its dead keeper, whose pid may be reused.
	for ctx.Err() == nil {
		info, err := client.Ping(ctx)
		if errors.Is(err, ipc.ErrNoDaemon) {
			return
		}
		if err == nil && info.KeeperPID > 1 && info.KeeperPID != dead {
			if err := syscall.Kill(info.KeeperPID, syscall.SIGTERM); errors.Is(err, syscall.ESRCH) {
				dead = info.KeeperPID
			}
		}
		time.Sleep(250 * time.Millisecond)
	}
}
