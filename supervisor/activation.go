package supervisor

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/keeper"
)

// activate gives a process its sockets as systemd does: from descriptor 3 up, in the order declared.
func (a *app) activate(p *process, command *keeper.Command, env ipc.Env) error {
	var names []string
	for _, socket := range p.revision.Sockets {
		lease, fd, err := a.lease(p, 0, socket.Address, false)
		if err != nil {
			return &ipc.Error{App: a.name, Message: err.Error() + listenRemedy(err, socket.Address)}
		}
		command.Files, names = append(command.Files, fd), append(names, socket.Name)
		// A socket blocks unless its program says otherwise, and a sibling may have done so for a shared one.
		if !lease.Shared || lease.Alone {
			err = unix.SetNonblock(fd, false)
		}
		if path := socket.Address.Path; path != "" && lease.Alone {
			err = errors.Join(err, os.Chmod(path, 0o666)) // Its folder decides who may connect.
		}
		if err != nil {
			return err
		}
		a.ports.Listening(p.key, lease.Inode, nil)
	}
	command.Activated = true
	env["LISTEN_FDS"], env["LISTEN_FDNAMES"] = strconv.Itoa(len(names)), strings.Join(names, ":")
	return nil
}

func listenRemedy(err error, address port.Address) string {
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return "; stop what listens there, or choose another address"
	case errors.Is(err, unix.EACCES) && address.Path != "":
		return "; choose a folder that gpm's user may write"
	case errors.Is(err, unix.EACCES):
		return "; choose a port from 1024 up"
	}
	return "; check the address"
}

func (a *app) notifyPath(p *process) string { return a.runPath(p, ".notify") }

func (a *app) openNotify(p *process) (int, error) {
	fd, err := fds.DatagramSocket(unix.AF_UNIX)
	if err == nil {
		if err = a.bindInFolder(p, fd, a.notifyPath(p)); err != nil {
			fds.Close(fd)
		}
	}
	return fd, err
}

// serveNotify hears READY=1 from any of the process's tree, as systemd does under NotifyAccess=all.
func (a *app) serveNotify(p *process, fd int) {
	conn, err := fds.Conn(fd)
	if a.complain(err); err != nil {
		return
	}
	p.notify = conn
	go func() {
		for message := make([]byte, 4096); ; {
			n, err := conn.Read(message)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if slices.Contains(strings.Split(string(message[:n]), "\n"), "READY=1") {
				a.call(func() { p.SaidReady = true })
			}
		}
	}()
}
