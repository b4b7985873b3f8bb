package supervisor

import (
	"maps"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
)

// eveningPause lets the clients that were shed come back, and be counted, before more are.
const eveningPause = 200 * time.Millisecond

// evener has the Node instances with more than their share of keep-alive connections
// shed some. It acts only when a count changes, and apart from the app's goroutine.
type evener struct {
	mu      sync.Mutex
	shares  map[*channel.Conn]*share // of the instances that get new connections
	pending bool
}

type share struct {
	reported  bool
	has, shed int
}

func (e *evener) among(conns map[*channel.Conn]bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.shares == nil {
		e.shares = map[*channel.Conn]*share{}
	}
	maps.DeleteFunc(e.shares, func(conn *channel.Conn, _ *share) bool { return !conns[conn] })
	for conn, evened := range conns {
		if evened && e.shares[conn] == nil {
			e.shares[conn] = new(share)
		}
	}
}

func (e *evener) note(conn *channel.Conn, count int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.shares[conn]; s != nil {
		s.reported, s.has = true, count
	}
	if !e.pending && len(e.shares) > 1 {
		e.pending = true
		time.AfterFunc(eveningPause, e.even)
	}
}

func (e *evener) even() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pending = false
	total, members := 0, 0
	for _, s := range e.shares {
		if s.reported {
			total, members = total+s.has, members+1
		}
	}
	if members == 0 {
		return
	}
	fair := (total + members - 1) / members
	for conn, s := range e.shares {
		excess := s.has - fair
		if excess <= fair/8 { // A reconnection costs its client a handshake, so a small excess stays.
			excess = 0
		}
		if excess > 0 || s.shed > 0 {
			s.shed = excess
			_ = conn.Send(channel.Message{Type: channel.Shed, Count: excess}) // One that has hung up is dropped soon.
		}
	}
}
