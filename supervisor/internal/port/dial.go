package port

import (
	"context"
	"net"

	"gpm/supervisor/internal/fds"
)

// Dial connects to one owner on an address, whoever else listens there. Where the
// owner has no lease, or shares a socket and takes no connections, it dials as anyone would.
func (s *Set) Dial(ctx context.Context, owner string, address Address) (net.Conn, error) {
	s.mu.Lock()
	for g, held := range s.leasesOf(owner) {
		taker := held.taker
		switch {
		case g.address != address:
		case !g.shared():
			aimed, err := g.connect(g.ownAddress(), held.Index)
			if s.mu.Unlock(); err != nil {
				return nil, err
			}
			return g.established(ctx, aimed)
		case taker != nil:
			s.mu.Unlock()
			return handOver(taker, held.inode)
		}
	}
	s.mu.Unlock()
	network, target := address.Dialable()
	return new(net.Dialer).DialContext(ctx, network, target)
}

// handOver gives the owner one end of a pair, as if it had come from the listener.
func handOver(taker Taker, listener uint64) (net.Conn, error) {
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
