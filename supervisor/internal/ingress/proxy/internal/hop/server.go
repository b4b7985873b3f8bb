package hop

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	dialTimeout = 3 * time.Second
	// A request is lost if the server closes an idle connection just as the request is sent.
	// So this side closes first: gunicorn, the least patient, waits 2 s.
	idleTimeout = time.Second
	mostIdle    = 1024
)

// Server is an instance's address, with the idle connections to that address.
type Server struct {
	Address string
	HTTP2   bool // without TLS, and with prior knowledge

	queue queue

	mu       sync.Mutex
	idle     []*link // the longest idle first
	sweeping bool
	streams  *http.Transport
}

func (s *Server) dial() (*link, error) {
	var dialled time.Time
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(string, string, syscall.RawConn) error {
		dialled = time.Now() // Control runs just before connect(), so links sort as the kernel has queued them.
		return nil
	}}
	conn, err := dialer.Dial("tcp", s.Address)
	if err != nil {
		return nil, errors.Join(ErrNotTaken, err)
	}
	return newLink(conn, dialled)
}

// isGone reports whether the server's listener has closed.
func (s *Server) isGone() bool {
	l, err := s.dial()
	if err == nil {
		l.close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func (s *Server) take() (*link, error) {
	if l := s.pop(); l != nil {
		return l, nil
	}
	return s.dial()
}

func (s *Server) pop() (l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		l, s.idle[last] = s.idle[last], nil
		s.idle = s.idle[:last]
	}
	return l
}

func (s *Server) put(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == mostIdle {
		l.close()
		return
	}
	l.idleSince = time.Now()
	s.idle = append(s.idle, l)
	if !s.sweeping {
		s.sweeping = true
		time.AfterFunc(idleTimeout, s.sweep)
	}
}

func (s *Server) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeIdleFor(idleTimeout)
	s.sweeping = len(s.idle) > 0
	if s.sweeping {
		time.AfterFunc(idleTimeout-time.Since(s.idle[0].idleSince), s.sweep)
	}
}

// CloseIdle closes the connections that have no request.
func (s *Server) CloseIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeIdleFor(0)
	if s.streams != nil {
		s.streams.CloseIdleConnections()
	}
}

func (s *Server) closeIdleFor(age time.Duration) {
	old := 0
	for ; old < len(s.idle) && time.Since(s.idle[old].idleSince) >= age; old++ {
		s.idle[old].close()
	}
	s.idle = slices.Delete(s.idle, 0, old)
}
