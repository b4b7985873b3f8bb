package port

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"sync"
	"syscall"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// Private ports lie above Linux's ephemeral range, so that no client takes one before its instance has bound it.
const firstPrivate, privatePorts = 61000, 65536 - 61000

// IsPrivate reports whether a port is among those that Private hands out.
func IsPrivate(number uint16) bool { return number >= firstPrivate }

// IsEphemeral reports whether the kernel may have chosen a port. A range that is widened for clients
// reaches down among the servers' ports, which still count as fixed.
func IsEphemeral(number uint16) bool {
	first, last := ephemeralRange()
	return number >= max(first, 32768) && number <= last
}

// IsFree reports whether a server could listen on a port.
func IsFree(number uint16) bool {
	fd, err := bind(addr.Address{TCP: netip.AddrPortFrom(wildcard(), number)}, false)
	if err == nil {
		fds.Close(fd)
	}
	return err == nil
}

// Private hands out the ports for $PORT. It is safe for concurrent use.
//
// gpm cannot hold the port itself, as the program must bind it.
// It holds a claim that every daemon on the machine heeds.
type Private struct {
	mu     sync.Mutex
	next   int
	claims map[string]io.Closer // by owner
}

// Take returns a port that is free, and that no daemon hands out again until the owner's Release.
func (p *Private) Take(owner string) (uint16, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claims == nil {
		p.next = rand.N(privatePorts)
		p.claims = map[string]io.Closer{}
	}
	for range privatePorts {
		p.next++
		number := uint16(firstPrivate + p.next%privatePorts)
		// The claim comes first, as IsFree binds the port for a moment, which could be in another daemon's way.
		held, err := claim(number)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			return 0, fmt.Errorf("cannot claim a port for $PORT: %w", err)
		}
		if IsFree(number) {
			p.claims[owner] = held
			return number, nil
		}
		held.Close()
	}
	return 0, errors.New("no port from 61000 up is free for $PORT")
}

// Release ends the owner's claim, if it has one.
func (p *Private) Release(owner string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.claims[owner]; held != nil {
		held.Close()
		delete(p.claims, owner)
	}
}

// Bind returns a socket on a private port, which the caller must close. No set holds it.
func Bind(address addr.Address, reusePort bool) (int, error) { return bind(address, reusePort) }
