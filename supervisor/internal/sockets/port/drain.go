package port

import (
	"maps"
	"time"

	"gpm/supervisor/internal/sockets/addr"
)

const (
	// A SYN that the old program chose for has made its entry within settleTime.
	settleTime = 10 * time.Millisecond
	// The kernel gives a handshake up after 63 s by default.
	longestHandshake = 2 * time.Minute
)

// handshakes follows the connections that chose a socket at their SYN and have not
// reached its queue. The kernel does not say whose they are, so all of the port's count.
type handshakes struct {
	since   time.Time       // when the socket stopped being chosen; zero once the handshakes are over
	next    time.Time       // when to ask the kernel again
	pending map[uint64]bool // by cookie; nil until the kernel has first answered
}

func (h *handshakes) restart() {
	now := time.Now()
	*h = handshakes{since: now, next: now.Add(settleTime)}
}

func (h *handshakes) over(address addr.Address, now time.Time) bool {
	if h.since.IsZero() || now.Before(h.next) {
		return h.since.IsZero()
	}
	age := now.Sub(h.since)
	h.next = now.Add(min(age/2, time.Second))
	current, err := halfOpen(address)
	if err == nil && h.pending == nil {
		h.pending = current
	} else if err == nil {
		maps.DeleteFunc(h.pending, func(cookie uint64, _ bool) bool { return !current[cookie] })
	}
	if err == nil && len(h.pending) == 0 || age > longestHandshake {
		*h = handshakes{}
	}
	return h.since.IsZero()
}

// Expecting reports whether a connection has yet to reach the owner. Handshakes
// count only if patient is set. A handshake that completes after the owner has gone is rescued.
func (s *Set) Expecting(owner string, patient bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g, held := range s.leasesOf(owner) {
		if g.shared() {
			continue
		}
		// A connection moves from handshake to queue, so they are read in that order.
		shaking := patient && !held.handshakes.over(g.address, time.Now())
		if held.steered || shaking || held.incoming > 0 || readable(held) {
			return true
		}
	}
	return false
}
