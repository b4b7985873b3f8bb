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
	// A request is lost if the server closes an idle connection just as it is sent.
	// So this side closes first: gunicorn, the least patient, waits 2 s.
	idleTimeout = time.Second
	mostIdle    = 1024
)

// Host is a server, and the idle connections to it.
type Host struct {
	Address string
	HTTP2   bool // without TLS, and with prior knowledge

	queue queue

	mu       sync.Mutex
	idle     []*link // the longest idle first
	sweeping bool
	streams  *http.Transport
}

func (h *Host) dial() (*link, error) {
	var dialled time.Time
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(string, string, syscall.RawConn) error {
		dialled = time.Now() // It comes just before connect(), so links sort as the kernel has queued them.
		return nil
	}}
	conn, err := dialer.Dial("tcp", h.Address)
	if err != nil {
		return nil, errors.Join(ErrNotTaken, err)
	}
	return newLink(conn, dialled)
}

// isGone reports whether the server's listener has closed.
func (h *Host) isGone() bool {
	l, err := h.dial()
	if err == nil {
		l.close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func (h *Host) take() (*link, error) {
	if l := h.pop(); l != nil {
		return l, nil
	}
	return h.dial()
}

func (h *Host) pop() (l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := len(h.idle) - 1; last >= 0 {
		l, h.idle[last] = h.idle[last], nil
		h.idle = h.idle[:last]
	}
	return l
}

func (h *Host) put(l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.idle) == mostIdle {
		l.close()
		return
	}
	l.idleSince = time.Now()
	h.idle = append(h.idle, l)
	if !h.sweeping {
		h.sweeping = true
		time.AfterFunc(idleTimeout, h.sweep)
	}
}

func (h *Host) sweep() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closeIdleFor(idleTimeout)
	if h.sweeping = len(h.idle) > 0; h.sweeping {
		time.AfterFunc(idleTimeout-time.Since(h.idle[0].idleSince), h.sweep)
	}
}

// CloseIdle closes the connections that have no request.
func (h *Host) CloseIdle() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closeIdleFor(0); h.streams != nil {
		h.streams.CloseIdleConnections()
	}
}

func (h *Host) closeIdleFor(age time.Duration) {
	old := 0
	for ; old < len(h.idle) && time.Since(h.idle[old].idleSince) >= age; old++ {
		h.idle[old].close()
	}
	h.idle = slices.Delete(h.idle, 0, old)
}
