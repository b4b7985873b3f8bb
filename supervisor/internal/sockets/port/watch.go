package port

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/fds"
)

const (
	// An instance whose queue has not emptied for lagTime gets no new connections
	// while a sibling is prompt. After stallTime its queue goes to a sibling.
	lagTime   = time.Millisecond
	stallTime = 20 * time.Millisecond
	// After stuckTime, it may have closed the socket.
	stuckTime = 100 * time.Millisecond
	// A port that nobody has served for outageTime closes, so that a load balancer sees it.
	outageTime = 5 * time.Second
	// Anybody may remove a Unix socket's file, and no poll tells of that.
	pathInterval = 2 * time.Second

	forever = -time.Millisecond
)

// watcher is the goroutine that follows the queues. It sleeps while they are empty.
type watcher struct {
	alarm  [2]int // a pipe that ends its poll
	looks  int
	looked *sync.Cond
}

func (w *watcher) wake() {
	_, _ = unix.Write(w.alarm[1], []byte{0}) // A full pipe wakes it too.
}

func (s *Set) watch() {
	if s.watcher != nil {
		s.watcher.wake()
	} else if len(s.groups) > 0 {
		alarm, err := fds.Pipe()
		if report(err); err == nil {
			report(unix.SetNonblock(alarm[1], true))
			s.watcher = &watcher{alarm: alarm, looked: sync.NewCond(&s.mu)}
			go s.follow(s.watcher)
		}
	}
}

// follow rests after each wake-up before it heeds the instances' queues again, so
// that it costs the same at any rate of connections.
func (s *Set) follow(w *watcher) {
	defer fds.Close(w.alarm[:]...)
	scratch := make([]byte, 512)
	for resting := false; ; resting = !resting {
		s.mu.Lock()
		_, _ = unix.Read(w.alarm[0], scratch)
		now := time.Now()
		for _, g := range slices.Clone(s.groups) {
			g.tend(now)
		}
		w.looks++
		w.looked.Broadcast()
		if len(s.groups) == 0 {
			s.watcher = nil
			s.mu.Unlock()
			return
		}
		wait := interest{fds: []unix.PollFd{{Fd: int32(w.alarm[0]), Events: unix.POLLIN}}, timeout: forever}
		for _, g := range s.groups {
			g.express(&wait, resting, now)
		}
		s.mu.Unlock()
		_, _ = unix.Poll(wait.fds, int(wait.timeout/time.Millisecond)) // Whatever ended it, the next look tells.
	}
}

type interest struct {
	fds     []unix.PollFd
	timeout time.Duration
}

func (i *interest) within(limit time.Duration) {
	if i.timeout == forever || limit < i.timeout {
		i.timeout = limit
	}
}

// express adds what the group waits for.
func (g *group) express(wait *interest, resting bool, now time.Time) {
	if len(g.open) == 0 && !g.sleeps() || len(g.waiting) > 0 || g.count(orphan) > 0 {
		wait.within(stallTime)
	}
	// A newcomer's script may remove the file.
	if plan := &g.set.plan; g.address.Path != "" && !plan.settled() && plan.Knock == nil {
		wait.within(lagTime)
	} else if g.address.Path != "" {
		wait.within(pathInterval)
	}
	if g.shared() {
		if g.sleeps() {
			wait.fds = append(wait.fds, unix.PollFd{Fd: int32(g.catchAll().fd), Events: unix.POLLIN})
		}
		return
	}
	interval, rescuing := stuckTime, g.heir() != nil && g.passing < mostPassing && len(g.waiting) == 0
	if g.balancing() {
		interval = lagTime
	}
	if resting && !g.sleeps() {
		wait.within(interval)
	}
	for _, s := range g.sockets {
		var events int16 // Even without any, poll reports a socket that has been shut down.
		switch {
		case s.queuedFor(now) > stallTime: // It cannot be accepted from, so polling it would spin.
			wait.within(max(interval, stallTime))
		case !s.queued.IsZero():
			wait.within(interval)
		case s.Role != leased && (rescuing || g.sleeps()), s.Role == leased && s.steered && !resting:
			events = unix.POLLIN
		}
		wait.fds = append(wait.fds, unix.PollFd{Fd: int32(s.fd), Events: events})
	}
}

func (g *group) balancing() bool { return !g.set.plan.Sticky && g.count(leased) > 1 }

func (g *group) tend(now time.Time) {
	if !g.shared() {
		g.look(now)
	}
	g.tendPath()
	g.steer(now)
	g.knock()
	if !g.shared() {
		g.rescue(now)
		g.trim(now)
	}
	g.windDown(now)
}

// look notes which queues are not empty, and drops the sockets that their owners shut down.
func (g *group) look(now time.Time) {
	sockets := slices.Clone(g.sockets)
	for i, events := range poll(sockets, 0) {
		switch s := sockets[i]; {
		case events&unix.POLLHUP != 0 && s.Role != catchAll:
			g.gaveUp = g.gaveUp || s.Role == leased && !s.served
			g.remove(s)
			// A spare took its index while the program still chose it.
			for moved := range g.all(spare) {
				moved.handshakes.restart()
			}
		case events&unix.POLLIN == 0:
			s.queued = time.Time{}
		case s.queued.IsZero():
			s.queued = now
		case s.Role == leased && s.queuedFor(now) > stuckTime && s.taker == nil && now.Sub(s.questioned) > time.Second:
			s.questioned = now
			g.set.stuck(s.Owner)
		}
	}
}

func (s *socket) queuedFor(now time.Time) time.Duration {
	if s.queued.IsZero() {
		return 0
	}
	return now.Sub(s.queued)
}

// windDown closes a port that is down or not needed.
func (g *group) windDown(now time.Time) {
	plan := &g.set.plan
	down := len(g.open) == 0 && (plan.Stopped || !g.unserved.IsZero() && now.Sub(g.unserved) >= outageTime)
	unused := g.count(leased) == 0
	// While no port is served, the instances may only be slow to listen.
	elsewhere := slices.ContainsFunc(g.set.groups, func(other *group) bool { return len(other.open) > 0 })
	unneeded := unused && (!g.served || plan.settled() && elsewhere)
	if g.shared() {
		if down && unused || unneeded && (g.address.UDP || !readable(g.catchAll())) {
			g.close()
		}
		return
	}
	// A port that is still held cannot close, but it can stop answering.
	g.mute(down || unneeded)
	// Those who are in already wait for the processes that have bound the port, until one of those gives up.
	hopeless := plan.Stopped || unused || g.gaveUp
	g.gaveUp = false
	if down && g.heir() == nil && hopeless {
		g.endParking()
		g.acceptAll(g.catchAll(), aim{})
		g.turnAway()
	}
	hasQueue := func(s *socket) bool { return !s.queued.IsZero() }
	empty := len(g.waiting) == 0 && g.passing == 0 && !slices.ContainsFunc(g.sockets, hasQueue)
	quiet := func() bool { return g.catchAll().handshakes.over(g.address, now) && !readable(g.catchAll()) }
	if down && unused || unneeded && empty && (g.heir() == nil || quiet()) {
		g.close()
	}
}

func (g *group) mute(muted bool) {
	if muted != g.muted || g.mayBeMuted {
		report(setMuted(g.catchAll().fd, muted))
		g.muted, g.mayBeMuted = muted, false
		g.catchAll().handshakes.restart()
	}
}

// poll returns the events of each socket.
func poll(sockets []*socket, timeout time.Duration) []int16 {
	asked := make([]unix.PollFd, len(sockets))
	for i, s := range sockets {
		asked[i] = unix.PollFd{Fd: int32(s.fd), Events: unix.POLLIN}
	}
	for {
		if _, err := unix.Poll(asked, int(timeout/time.Millisecond)); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	events := make([]int16, len(sockets))
	for i := range asked {
		events[i] = asked[i].Revents
	}
	return events
}

func readable(s *socket) bool { return poll([]*socket{s}, 0)[0]&unix.POLLIN != 0 }
