package port

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// aim is a connection of gpm's own, which the program sends to one socket.
type aim struct {
	fd    int
	from  netip.AddrPort
	index int
}

// ownAddress is where this machine reaches the group. For a wildcard it is an
// unusual loopback address, since a listener on 127.0.0.1 would take the connections to 127.0.0.1.
func (g *group) ownAddress() netip.Addr {
	ip := g.address.TCP.Addr().Unmap()
	anyIPv4 := addr.Address{TCP: netip.AddrPortFrom(netip.IPv4Unspecified(), g.address.TCP.Port())}
	switch {
	case !ip.IsUnspecified():
		return ip
	case g.address.V6Only || g.address.DualStack() && g.set.find(anyIPv4) != nil:
		return netip.IPv6Loopback()
	}
	return netip.AddrFrom4([4]byte{127, 'g', 'p', 'm'})
}

// connect starts a connection from ip to the socket at index. A call of unaim must follow.
func (g *group) connect(ip netip.Addr, index int) (aim, error) {
	source := addr.Address{TCP: netip.AddrPortFrom(ip, 0)}
	fd, err := fds.Socket(family(source))
	if err != nil {
		return aim{}, err
	}
	err = unix.Bind(fd, sockaddr(source))
	a := aim{fd, endpoint(unix.Getsockname(fd)), index}
	if err == nil {
		g.aims = append(g.aims, a)
		err = g.attach()
	}
	if err == nil {
		err = unix.Connect(fd, sockaddr(addr.Address{TCP: netip.AddrPortFrom(ip, g.address.TCP.Port())}))
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		g.unaim(a)
		fds.Close(fd)
		return aim{}, err
	}
	return a, nil
}

func (g *group) unaim(a aim) {
	g.aims = slices.DeleteFunc(g.aims, func(other aim) bool { return other == a })
	if len(g.sockets) > 0 {
		_ = g.attach() // The program keeps a failure, and the watcher tries again.
	}
}

// awaitConnected waits for an aimed connection, without the lock, and takes over its descriptor.
func (g *group) awaitConnected(ctx context.Context, a aim) (net.Conn, error) {
	file := os.NewFile(uintptr(a.fd), "aimed")
	defer file.Close()
	defer func() {
		g.set.mu.Lock()
		defer g.set.mu.Unlock()
		g.unaim(a)
		if g.program.failure != nil {
			g.set.wakeWatcher()
		}
	}()
	stop := context.AfterFunc(ctx, func() { _ = file.SetDeadline(time.Now()) })
	defer stop()

	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var refusal int
	err = raw.Write(func(fd uintptr) bool {
		refusal, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR)
		return refusal != 0 || endpoint(unix.Getpeername(int(fd))).IsValid()
	})
	switch {
	case err != nil:
		return nil, err
	case refusal != 0:
		return nil, unix.Errno(refusal)
	}
	return net.FileConn(file)
}
