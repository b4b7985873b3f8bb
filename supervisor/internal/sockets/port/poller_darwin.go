package port

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/fds"
)

// poller waits for events on sockets. On macOS only an app that sleeps has any to wait for, and takes a thread.
// Every method but wait and close needs the lock of the set.
type poller struct {
	woken    chan struct{} // ends a wait that has no sockets
	alarm    [2]int        // a pipe that ends a poll()
	armed    []unix.PollFd
	deadline time.Time
	waiting  sync.Mutex // held from arm until the end of wait
}

func newPoller() (*poller, error) {
	alarm, err := fds.Pipe()
	if err != nil {
		return nil, err
	}
	p := &poller{woken: make(chan struct{}, 1), alarm: alarm}
	if err := unix.SetNonblock(alarm[1], true); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// arm sets the events that end the next wait, which must follow.
func (p *poller) arm(wanted []unix.PollFd) error {
	p.waiting.Lock()
	p.armed = wanted
	_, _ = unix.Read(p.alarm[0], make([]byte, 512)) // The caller has seen what any earlier wake was for.
	return nil
}

// forget must come before a descriptor is closed, as the kernel keeps a socket bound while a poll() has it.
func (p *poller) forget(int) {
	p.wake()
	p.waiting.Lock()
	defer p.waiting.Unlock()
	p.armed = nil
}

// setDeadline limits the next wait. The zero time is no limit.
func (p *poller) setDeadline(deadline time.Time) { p.deadline = deadline }

func (p *poller) wake() {
	_, _ = unix.Write(p.alarm[1], []byte{0}) // A full pipe ends the poll too.
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

// wait returns at an event, at the deadline, or after wake. The caller finds out the cause by looking.
func (p *poller) wait() {
	defer p.waiting.Unlock()
	limit := time.Hour
	if !p.deadline.IsZero() {
		limit = max(time.Until(p.deadline), 0)
	}
	if len(p.armed) > 0 {
		alarm := []unix.PollFd{{Fd: int32(p.alarm[0]), Events: unix.POLLIN}}
		_, _ = unix.Poll(slices.Concat(alarm, p.armed), int(limit.Milliseconds())+1)
		return
	}
	select {
	case <-p.woken:
	case <-time.After(limit):
	}
}

func (p *poller) close() { fds.Close(p.alarm[:]...) }
