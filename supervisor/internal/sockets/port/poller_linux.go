package port

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// poller waits for events on sockets without a thread: it is an epoll descriptor, which the Go runtime polls.
// Every method but wait and close needs the lock of the set.
type poller struct {
	fd    int
	file  *os.File
	armed map[int32]int16 // the events asked of each descriptor
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true) // The runtime polls only a file that does not block.
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), armed: map[int32]int16{}}
	if err == nil {
		err = p.file.SetReadDeadline(time.Time{}) // This fails if the runtime could not add the file.
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// arm sets the events that end a wait. It drops every descriptor that is not listed.
func (p *poller) arm(wanted []unix.PollFd) (failure error) {
	before := p.armed
	p.armed = make(map[int32]int16, len(wanted))
	for _, w := range wanted {
		events, known := before[w.Fd]
		event := unix.EpollEvent{Events: uint32(w.Events)} // poll and epoll use the same bits.
		var err error
		if !known {
			err = unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, int(w.Fd), &event)
		} else if events != w.Events {
			err = unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, int(w.Fd), &event)
		}
		if err != nil {
			failure = errors.Join(failure, err)
			continue
		}
		p.armed[w.Fd] = w.Events
		delete(before, w.Fd)
	}
	for fd := range before {
		p.forget(int(fd))
	}
	return failure
}

// forget must come before a descriptor is closed. epoll would go on reporting a socket that the keeper holds too.
func (p *poller) forget(fd int) {
	_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil) // It fails only for a descriptor that was not armed.
	delete(p.armed, int32(fd))
}

// setDeadline limits the next wait, or the wait under way. The zero time is no limit.
func (p *poller) setDeadline(deadline time.Time) {
	_ = p.file.SetReadDeadline(deadline) // newPoller has seen that this works.
}

func (p *poller) wake() { p.setDeadline(time.Unix(1, 0)) }

// wait returns at an event, at the deadline, or after wake. The caller finds out the cause by looking.
func (p *poller) wait() {
	raw, _ := p.file.SyscallConn() // It fails only for a nil file.
	_ = raw.Read(func(fd uintptr) bool {
		var events [1]unix.EpollEvent
		n, _ := unix.EpollWait(int(fd), events[:], 0)
		return n != 0
	})
}

func (p *poller) close() { p.file.Close() }
