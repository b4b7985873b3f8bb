package child

import (
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/process/rundir"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/fds"
)

// mostConnections bounds what one child's processes can make the daemon hold.
const mostConnections = 512

// sockets are a child's channel and its NOTIFY_SOCKET. Each child has its own, so the daemon knows who speaks.
type sockets struct {
	dir                     *rundir.Dir
	user                    *revision.Account
	channelPath, notifyPath string

	listener net.Listener
	notify   net.Conn

	mu     sync.Mutex
	conns  map[*channel.Conn]bool
	closed bool
}

// open makes the sockets, and adds their variables to env. Even with an error, it returns the descriptors made so far.
func (s *sockets) open(env ipc.Env, notifies bool) (files []int, _ error) {
	bind := func(fd int, err error, variable, path string) error {
		if err != nil {
			return err
		}
		files = append(files, fd)
		env[variable] = s.dir.Dialable(path)
		return s.dir.Bind(s.user, fd, path)
	}
	fd, err := fds.Socket(unix.AF_UNIX)
	if err = bind(fd, err, "GPM_CHANNEL", s.channelPath); err == nil {
		err = unix.Listen(fd, mostConnections)
	}
	if err == nil && notifies {
		fd, err = fds.DatagramSocket(unix.AF_UNIX)
		err = bind(fd, err, "NOTIFY_SOCKET", s.notifyPath)
	}
	return files, err
}

func (s *sockets) serveChannel(fd int, serve func(*channel.Conn)) (err error) {
	if s.listener, err = fds.Listener(fd); err != nil {
		return err
	}
	s.conns = map[*channel.Conn]bool{}
	go func() {
		for {
			socket, err := s.listener.Accept()
			if local, accepted := socket.(*net.UnixConn); accepted {
				s.admit(channel.NewConn(local), serve)
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else { // Out of descriptors, so the child waits in the queue.
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return nil
}

func (s *sockets) admit(conn *channel.Conn, serve func(*channel.Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.conns) >= mostConnections {
		conn.Close()
		return
	}
	s.conns[conn] = true
	go func() {
		serve(conn)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, conn)
	}()
}

// serveNotify hears READY=1 from any of the child's tree, as systemd does under NotifyAccess=all.
func (s *sockets) serveNotify(fd int, notified func()) (err error) {
	if s.notify, err = fds.Conn(fd); err != nil {
		return err
	}
	go func() {
		for message := make([]byte, 4096); ; {
			n, err := s.notify.Read(message)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if notified != nil && slices.Contains(strings.Split(string(message[:n]), "\n"), "READY=1") {
				notified()
			}
		}
	}()
	return nil
}

func (s *sockets) close() {
	if s.listener != nil {
		s.listener.Close()
	}
	if s.notify != nil {
		s.notify.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for conn := range s.conns {
		conn.Finish()
	}
	_ = os.Remove(s.channelPath) // A file that stays is removed at the next shutdown.
	_ = os.Remove(s.notifyPath)
}
