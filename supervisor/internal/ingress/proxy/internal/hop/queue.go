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
	// A server accepts soon after it has been dialled or has answered. So quickLooks follow either.
	quickLooks   = 6
	slowestLooks = 50 * time.Millisecond
	// A look at every link is followed by a rest of so many times its length.
	restFactor = 8
)

// queue is the new links that wait for their server to accept them.
//
// A crash resets those, and also one whose request was half read. So a request that must not be repeated
// is sent only after the accept, of which the kernel gives no notice.
type queue struct {
	waiting atomic.Bool
	stirred chan struct{}

	mu      sync.Mutex
	waiters []waiter // as they were dialled
}

type waiter struct {
	*link
	left chan struct{}
}

// await returns when the link has been accepted or has broken, or the client has gone.
// After a long wait the request takes its chance, and the usual limits hold.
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
	if q.waiters = slices.Insert(q.waiters, at, w); q.stirred == nil {
		q.stirred = make(chan struct{}, 1)
	}
	if !q.waiting.Swap(true) {
		go q.follow()
	}
	q.stir()
	return w
}

func (q *queue) leave(w waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = slices.DeleteFunc(q.waiters, func(other waiter) bool { return other == w })
}

func (q *queue) stir() {
	if q.waiting.Load() {
		select {
		case q.stirred <- struct{}{}:
		default:
		}
	}
}

// follow looks the less often, the longer nothing has moved. The first link is nearly always the next to be accepted.
// But a server that has taken another is stuck until that is noticed, so all are looked at as often as is cheap.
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

// look stops at the first link that still waits, unless all are asked for.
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
