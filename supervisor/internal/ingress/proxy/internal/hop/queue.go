package hop

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gpm/supervisor/internal/sockets/port"
)

const (
	// A server accepts soon after it has been dialled or has answered. So this many quick looks follow either event.
	quickLooks   = 6
	slowestLooks = 50 * time.Millisecond
	// A look at every link is followed by a rest that is this many times as long as the look took.
	restFactor = 8
)

// queue has the new links that wait for their server to accept them.
//
// A crash resets a link that was not accepted, and also a link whose request was half read, and the two look alike.
// So a request that must not be repeated is sent only after the accept. The kernel gives no notice of an accept.
type queue struct {
	waiting atomic.Bool
	nudged  chan struct{}

	mu      sync.Mutex
	waiters []waiter // in the order in which they were dialled
}

type waiter struct {
	*link
	left chan struct{}
}

// await returns when the link has been accepted or has broken, or the client has gone.
// After a long wait the request is sent anyway, and the usual timeouts apply.
func (q *queue) await(l *link, r *http.Request) {
	w := q.join(l)
	defer q.leave(w)
	late := time.After(halfClosedTimeout)
	for hungUp := r.Context().Done(); !HasGone(r); hungUp = nil {
		select {
		case <-w.left:
			return
		case <-late:
			return
		case <-hungUp:
		}
	}
}

func (q *queue) join(l *link) waiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	w := waiter{l, make(chan struct{})}
	at, _ := slices.BinarySearchFunc(q.waiters, w, func(a, b waiter) int { return a.dialled.Compare(b.dialled) })
	q.waiters = slices.Insert(q.waiters, at, w)
	if q.nudged == nil {
		q.nudged = make(chan struct{}, 1)
	}
	if !q.waiting.Swap(true) {
		go q.follow()
	}
	q.nudge()
	return w
}

func (q *queue) leave(w waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = slices.DeleteFunc(q.waiters, func(other waiter) bool { return other == w })
}

func (q *queue) nudge() {
	if q.waiting.Load() {
		select {
		case q.nudged <- struct{}{}:
		default:
		}
	}
}

// follow polls the links, and slows down while none is accepted. The first link is nearly always accepted next.
// But a server that has accepted another link is stuck until follow notices, so follow looks at all links now and then.
func (q *queue) follow() {
	backlog := port.OpenBacklog()
	defer backlog.Close()
	var rested time.Time
	for idle := 0; ; idle++ {
		began := time.Now()
		all := idle > 0 && began.After(rested)
		moved, empty := q.look(backlog, all)
		if all {
			rested = time.Now().Add(restFactor * time.Since(began))
		}
		if empty {
			return
		}
		if moved {
			idle = 0
		}
		if idle < quickLooks {
			backlog.Pause()
			continue
		}
		select {
		case <-q.nudged:
			idle = 0
		case <-time.After(min(time.Duration(idle/quickLooks)*time.Millisecond, slowestLooks)):
		}
	}
}

// look stops at the first link that still waits, unless all is set.
func (q *queue) look(backlog port.Backlog, all bool) (moved, empty bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	stopped := false
	q.waiters = slices.DeleteFunc(q.waiters, func(w waiter) bool {
		if stopped || backlog.Holds(w.conn) {
			stopped = !all
			return false
		}
		close(w.left)
		moved = true
		return true
	})
	q.waiting.Store(len(q.waiters) > 0)
	return moved, len(q.waiters) == 0
}
