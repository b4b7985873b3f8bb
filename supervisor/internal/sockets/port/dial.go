package port

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// Dial connects to one owner on an address, whoever else listens there. Where the
// owner has no lease, or shares a socket and takes no connections, it dials as anyone would.
func (s *Set) Dial(ctx context.Context, owner string, address addr.Address) (net.Conn, error) {
	s.mu.Lock()
	for g, held := range s.leasesOf(owner) {
		taker := held.taker
		switch {
		case g.address != address:
		case !g.shared():
			return g.dial(ctx, held)
		case taker != nil:
			s.mu.Unlock()
			return dialByPair(taker, held.inode)
		default:
			held.suspendTripwire() // Visited sets the wire again.
		}
	}
	s.mu.Unlock()
	network, target := address.Dialable()
	return new(net.Dialer).DialContext(ctx, network, target)
}

// dial connects to one socket of the group. The caller holds the lock, and dial releases it.
func (g *group) dial(ctx context.Context, to *socket) (net.Conn, error) {
	resumeTripwire := to.suspendTripwire()
	aimed, err := g.connect(g.ownAddress(), to.Index)
	if err != nil {
		resumeTripwire()
		g.set.mu.Unlock()
		return nil, err
	}
	if g.dialled == nil {
		g.dialled = map[netip.AddrPort]*socket{}
	}
	g.dialled[aimed.from] = to
	g.set.mu.Unlock()
	forget := sync.OnceFunc(func() {
		g.set.mu.Lock()
		defer g.set.mu.Unlock()
		delete(g.dialled, aimed.from)
		resumeTripwire()
	})
	conn, err := g.awaitConnected(ctx, aimed)
	if tcp, is := conn.(*net.TCPConn); is {
		return dialledConn{tcp, forget}, nil
	}
	forget()
	return nil, err
}

// dialledConn is a connection from Dial, which the group knows of until it is closed.
type dialledConn struct {
	*net.TCPConn
	forget func()
}

func (c dialledConn) Close() error {
	c.forget()
	return c.TCPConn.Close()
}

// giveBack returns a connection from Dial to its owner, after the owner's queue has been rescued.
// A sibling must not answer the connection: a health check would pass for an instance that is stuck.
func (g *group) giveBack(conn client, to *socket) {
	g.set.unstore(conn.key)
	taker := to.taker
	if to.Role != leased || taker == nil {
		reset(conn.fd)
		return
	}
	go func() {
		defer fds.Close(conn.fd)
		_ = taker.Take(to.inode, conn.fd) // If it fails, the caller reads the end of the stream.
	}()
}

// dialByPair gives the owner one end of a pair, as if it had come from the listener.
func dialByPair(taker Taker, listener uint64) (net.Conn, error) {
	ends, err := fds.Pair()
	if err != nil {
		return nil, err
	}
	go func() {
		defer fds.Close(ends[1])
		_ = taker.Take(listener, ends[1]) // If it fails, the caller reads the end of the stream.
	}()
	return fds.Conn(ends[0])
}
