package hop

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gpm/supervisor/internal/port"
)

const (
	// A server accepts soon after it has been dialled or has answered. So quickLooks follow either.
	quickLooks   = 6
	slowestLooks = 50 * time.Millisecond
)

// queue is the new links that wait for their server to accept them.
//
// A crash resets those, and also one whose request was half read. So a request that must not be repeated
// is sent only after the accept, of which the kernel gives no notice.
type queue struct {
	waiting atomic.Bool
	stirred chan struct{}

	mu      sync.Mutex
	waiters []waiter // nearly in the kernel's order
}

type waiter struct {
	conn net.Conn
	left chan struct{}
}

// await returns when the link has been accepted or has broken.
func (q *queue) await(l *link) {
	w := waiter{l.conn, make(chan struct{})}
	q.mu.Lock()
	if q.waiters = append(q.waiters, w); q.stirred == nil {
		q.stirred = make(chan struct{}, 1)
	}
	if !q.waiting.Swap(true) {
		go q.follow()
	}
	q.mu.Unlock()
	q.stir()
	<-w.left
}

func (q *queue) stir() {
	if q.waiting.Load() {
		select {
		case q.stirred <- struct{}{}:
		default:
		}
	}
}

// follow looks the less often, and the further down the queue, the longer nothing has moved.
func (q *queue) follow() {
	backlog := port.OpenBacklog()
	defer backlog.Close()
	for idle := 0; ; idle++ {
		moved, empty := q.look(backlog, idle/quickLooks)
		if empty {
			return
		} else if moved {
			idle = 0
		}
		if idle < quickLooks {
			backlog.Pause()
			continue
		}
		select {
		case <-q.stirred:
			idle = 0
		case <-time.After(min(time.Duration(idle/quickLooks)*time.Millisecond, slowestLooks)):
		}
	}
}

// look goes on past up to that many links that still wait.
func (q *queue) look(backlog port.Backlog, past int) (moved, empty bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = slices.DeleteFunc(q.waiters, func(w waiter) bool {
		if past < 0 || backlog.Holds(w.conn) {
			past--
			return false
		}
		close(w.left)
		moved = true
		return true
	})
	q.waiting.Store(len(q.waiters) > 0)
	return moved, len(q.waiters) == 0
}
