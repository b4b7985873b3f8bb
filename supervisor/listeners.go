package supervisor

import (
	"slices"
	"sync"
	"time"

	"gpm/supervisor/internal/port"
)

const (
	markLife, longestMarkPause = 5 * time.Millisecond, 100 * time.Millisecond
	longestMarkWait            = 2 * time.Second
)

// listenerMark lets all starting processes share one look at the machine's listeners, as the kernel announces no new one.
type listenerMark struct {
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

// followListeners keeps up with the sockets that a process binds itself. It hurries only while its readiness depends on them.
func (a *app) followListeners(p *process) {
	if p.awaitsMark || !a.needsSurvey(p) {
		return
	}
	if mark := a.listeners.current(); mark != p.mark {
		p.mark = mark
		a.survey(p, new(port.Survey))
	}
	w := markWaiter{p.mark, p.started, a.now.Add(longestMarkWait), longestMarkPause, func() {
		a.postAbout(p.key, func(p *process) { p.awaitsMark = false })
	}}
	if p.Phase != starting && !p.Incomplete {
		w.until, w.longestPause = p.listenDeadline(), longestMarkWait
	}
	p.awaitsMark = true
	a.listeners.awaitChange(w)
}

func (l *listenerMark) current() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.taken) >= markLife {
		l.mark, l.taken = new(port.Survey).Mark(), time.Now()
	}
	return l.mark
}

// awaitChange calls wake once, when the mark is no longer the one seen, or when the waiter's time is up.
func (l *listenerMark) awaitChange(w markWaiter) {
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
func (l *listenerMark) look() {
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
