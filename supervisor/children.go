package supervisor

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/port"
)

const (
	// mostConnections bounds what one instance's processes can make the daemon hold.
	mostConnections = 512
)

// Each process has a socket of its own, so the daemon knows who speaks without being told.
func (a *app) channelPath(p *process) string { return a.runPath(p, ".sock") }

func (a *app) runPath(p *process, extension string) string {
	return a.runFile(p.revision.Account, strconv.Itoa(p.Serial)+extension)
}

func (a *app) bindInFolder(p *process, fd int, path string) error {
	_ = os.Remove(path) // A daemon that died before its spawn has left it.
	err := ipc.WithShortPath(filepath.Dir(path), func(short string) error {
		return unix.Bind(fd, &unix.SockaddrUnix{Name: filepath.Join(short, filepath.Base(path))})
	})
	return cmp.Or(err, grant(path, p.revision.Account))
}

// dialable returns a name for a socket in the home that a child can connect to.
func (s *Supervisor) dialable(path string) string {
	if len(path) <= port.LongestPath {
		return path
	}
	return s.shortHome() + path[len(s.home):]
}

func (a *app) openChannel(p *process) (int, error) {
	if err := a.makeRunRoot(p.revision.Account); err != nil {
		return -1, err
	}
	fd, err := fds.Socket(unix.AF_UNIX)
	if err != nil {
		return -1, err
	}
	if err = a.bindInFolder(p, fd, a.channelPath(p)); err == nil {
		err = unix.Listen(fd, mostConnections)
	}
	if err != nil {
		fds.Close(fd)
		return -1, err
	}
	return fd, nil
}

func (a *app) serveChannel(p *process, fd int) {
	listener, err := fds.Listener(fd)
	if a.complain(err); err != nil {
		return
	}
	p.listener = listener
	go func() {
		for {
			socket, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // Out of descriptors, so the child waits in the queue.
				time.Sleep(100 * time.Millisecond)
				continue
			}
			local, _ := socket.(*net.UnixConn)
			conn, admitted := channel.NewConn(local), false
			if a.call(func() { admitted = a.connected(p, conn) }); !admitted {
				conn.Close()
				continue
			}
			go a.listen(p, conn)
		}
	}()
}

func (a *app) closeChannel(p *process) {
	if p.listener != nil {
		p.listener.Close()
	}
	if p.notify != nil {
		p.notify.Close()
	}
	for _, conn := range p.conns {
		conn.Finish()
	}
	_, _ = os.Remove(a.channelPath(p)), os.Remove(a.notifyPath(p)) // What stays goes at the next shutdown.
}

func (a *app) connected(p *process, conn *channel.Conn) bool {
	if p.gone || len(p.conns) >= mostConnections {
		return false
	}
	p.conns = append(p.conns, conn)
	return true
}

func (a *app) disconnected(p *process, conn *channel.Conn) {
	p.conns = slices.DeleteFunc(p.conns, func(other *channel.Conn) bool { return other == conn })
	maps.DeleteFunc(p.promised, func(_ uint64, to *channel.Conn) bool { return to == conn })
	a.auditSoon(p)
}

func (a *app) heard(p *process, conn *channel.Conn, m channel.Message) {
	if p.gone {
		return
	}
	switch m.Type {
	case channel.Ready:
		p.SaidReady = true
	case channel.Attached:
		conn.Preloaded, p.node = true, m.Node
		if p.isProxy() {
			p.routes = routes{conn: conn}
		}
		a.committed = append(a.committed, func() { a.instruct(p, conn) })
	case channel.Routed:
		p.routes.followed, p.routes.busy = m.Version, m.Busy
	case channel.Listen, channel.Reserve:
		a.asked(p, conn, m)
	case channel.Probe:
		a.askedToConnect(p, conn, m)
	case channel.Listening:
		delete(p.promised, m.Socket)
		if m.Socket == 0 {
			p.BindsItself = true
		} else {
			a.ports.Listening(p.key, m.Socket, conn)
			a.tellAddresses(p)
		}
	case channel.Closed:
		delete(p.promised, m.Socket)
		a.ports.Release(p.key, func(lease port.Lease) bool { return lease.Inode == m.Socket && lease.PID == m.PID })
	}
}

// instruct tells the preloads of a process what its phase asks of them.
func (a *app) instruct(p *process, conns ...*channel.Conn) {
	m := channel.Message{Type: channel.Serve, Even: evens(p.revision)}
	if p.Phase == draining {
		m = channel.Message{Type: channel.Drain, GraceMS: max(grace(p.Deadline.Sub(a.now)).Milliseconds(), 1)}
	} else if p.Phase != serving {
		return
	}
	for _, conn := range conns {
		if conn.Preloaded {
			_ = conn.Send(m) // One that has hung up is told again when it attaches.
		}
	}
}
