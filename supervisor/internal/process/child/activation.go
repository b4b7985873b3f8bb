package child

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// activate gives a child its sockets in the way of systemd: from descriptor 3 up, in the order declared.
func (s *Spawner) activate(owner string, declared []revision.Socket, launch *Launch) error {
	var names []string
	for _, socket := range declared {
		lease, fd, err := launch.Lease(socket.Address)
		if err != nil {
			return fmt.Errorf("%w%s", err, listenRemedy(err, socket.Address))
		}
		launch.Command.Files = append(launch.Command.Files, fd)
		names = append(names, socket.Name)
		// A program expects a blocking socket. A socket that a sibling uses must keep the mode that the sibling has set.
		if !lease.Shared || lease.Alone {
			err = unix.SetNonblock(fd, false)
		}
		// The folder of a Unix socket decides who may connect.
		if path := socket.Address.Path; path != "" && lease.Alone {
			err = cmp.Or(err, port.Loss(socket.Address), port.ChmodSocket(path, 0o666))
		}
		if err != nil {
			return fmt.Errorf("cannot hand over %s: %w", socket.Address, err)
		}
		s.ports.Listening(owner, lease.Inode, nil)
	}
	launch.Command.Activated = true
	launch.Env["LISTEN_FDS"], launch.Env["LISTEN_FDNAMES"] = strconv.Itoa(len(names)), strings.Join(names, ":")
	return nil
}

func listenRemedy(err error, address addr.Address) string {
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return "; stop what listens there, or choose another address"
	case errors.Is(err, unix.EACCES) && address.Path != "":
		return "; choose a folder that gpm's user may write"
	case errors.Is(err, unix.EACCES):
		return "" // Lease has added a remedy.
	}
	return "; check the address"
}
