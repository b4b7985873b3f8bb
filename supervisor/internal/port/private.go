package port

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"sync"

	"gpm/supervisor/internal/fds"
)

// Private ports lie above Linux's ephemeral range, so that no client takes one before its instance has bound it.
const firstPrivate, privatePorts = 61000, 65536 - 61000

// Private hands out ports in turn, so that one which is not bound yet is not given twice. It is safe for concurrent use.
type Private struct {
	mu   sync.Mutex
	next int
}

// Take returns a port that is free.
func (p *Private) Take() (uint16, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == 0 { // Another daemon on this machine should be elsewhere.
		p.next = rand.N(privatePorts)
	}
	for range privatePorts {
		p.next++
		number := uint16(firstPrivate + p.next%privatePorts)
		if fd, err := bind(Address{TCP: netip.AddrPortFrom(wildcard(), number)}, false); err == nil {
			fds.Close(fd)
			return number, nil
		}
	}
	return 0, errors.New("no port from 61000 up is free for $PORT")
}
