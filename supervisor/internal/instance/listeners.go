package instance

import (
	"slices"
	"sync"
	"time"

	"gpm/supervisor/internal/sockets/port"
)

const (
	markLife, longestMarkPause = 5 * time.Millisecond, 100 * time.Millisecond
	longestMarkWait            = 2 * time.Second
)

// listenerWatch lets all starting processes share one look at the machine's listeners.
// The kernel announces no new one.
type listenerWatch struct {
	mu      sync.Mutex
	mark    uint64
	taken   time.Time
	waiters []markWaiter
	timer   *time.Timer
}

type markWaiter struct {
	seen           uint64
	started, until time.Time
	longestPause   time.Duration
	wake           func()
}

// followListeners keeps up with the sockets that a process binds itself.
// It hurries only while readiness depends on them.
func (i *Instance) followListeners() {
	s, watch := &i.startup, &i.group.needs.Shared.listeners
	if s.awaitsMark || !i.sockets.needsSurvey() {
		return
	}
	if mark := watch.current(); mark != s.mark {
		s.mark = mark
		i.sockets.survey()
	}
	w := markWaiter{s.mark, i.child.Started, i.clock.Now.Add(longestMarkWait), longestMarkPause, func() {
		i.actor.Post(func() { s.awaitsMark = false })
	}}
	if i.serving && !i.found.Incomplete {
		w.until, w.longestPause = w.started.Add(i.listenTimeout()), longestMarkWait
	}
	s.awaitsMark = true
	watch.awaitChange(w)
}

func (l *listenerWatch) current() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.taken) >= markLife {
		l.mark, l.taken = new(port.Survey).Mark(), time.Now()
	}
	return l.mark
}

// awaitChange calls wake once, when the mark is no longer the one seen, or when the waiter's time is up.
func (l *listenerWatch) awaitChange(w markWaiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiters = append(l.waiters, w)
	if l.timer == nil {
		l.timer = time.AfterFunc(markLife, l.look)
	} else {
		l.timer.Reset(time.Until(l.taken.Add(markLife)))
	}
}

// look comes the sooner, the younger the youngest process is.
func (l *listenerWatch) look() {
	mark, pause := l.current(), longestMarkWait
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiters = slices.DeleteFunc(l.waiters, func(w markWaiter) bool {
		over := w.seen != mark || l.taken.After(w.until)
		if pause = min(pause, w.longestPause, max(l.taken.Sub(w.started)/10, markLife)); over {
			w.wake()
		}
		return over
	})
	if len(l.waiters) > 0 {
		l.timer.Reset(pause)
	}
}
