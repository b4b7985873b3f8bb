// Package daemon is the long-lived service: it starts the keeper and the daemon, and serves the control API.
//
// This package is not a supported API. Only gpm itself should import it, and any release may change it.
package daemon

import (
	"errors"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor"
)

// Version is gpm's version. A release sets it with a linker flag.
var Version = "dev"

// gpm runs itself with one of these first arguments.
const (
	keeperArg    = "__keeper"
	daemonArg    = "__daemon"
	successorArg = "__successor"
	anchorArg    = "__anchor"
)

// Stage returns the part of gpm that arg asks for, or nil if arg is for the CLI.
func Stage(arg string) func(args []string) error {
	switch arg {
	case keeperArg:
		return runKeeper
	case daemonArg:
		return runDaemon
	case anchorArg:
		return runAnchor
	case successorArg:
		return answerAsSuccessor
	}
	return supervisor.Stage(arg)
}

// logToHome sends package log's output to gpm.log. The working directory must be the home.
func logToHome() *logs.Own {
	own := logs.OpenOwn(logName)
	log.SetFlags(log.LstdFlags | log.Lmicroseconds | log.LUTC)
	log.SetOutput(own)
	return own
}

func runKeeper(args []string) error {
	const control, lock = 3, 4
	if listens, _ := unix.GetsockoptInt(control, unix.SOL_SOCKET, unix.SO_TYPE); listens == 0 {
		return errors.New("only gpm itself starts the keeper")
	}
	unix.CloseOnExec(control)
	unix.CloseOnExec(lock)
	logToHome()
	err := supervisor.RunKeeper(supervisor.KeeperSetup{
		OwnArg:    keeperArg,
		DaemonArg: daemonArg,
		Control:   control,
		Lock:      lock,
		Owner:     foregroundPID(),
		Args:      args,
	})
	if err != nil {
		return err
	}
	// The keeper still holds the lock, so the socket cannot belong to a later keeper.
	return os.Remove(ipc.SocketName)
}
