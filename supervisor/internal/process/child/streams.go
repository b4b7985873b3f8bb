package child

import (
	"fmt"
	"log"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"gpm/logs"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/fds"
	"gpm/supervisor/internal/sockets/port"
)

// SharedFiles are the streams and sockets that the spared scripts share with an app that is about to stop.
type SharedFiles struct {
	child     *Child
	streams   []stream
	listeners []int // copies of the app's own listening sockets, which a script has inherited
}

// stream is the reading end of a pipe or a socket that a script writes to. Without a reader, SIGPIPE would kill it.
type stream struct {
	fd     int
	stderr bool
	// logged is set for the instance's own output, which the daemon reads already.
	logged bool
}

// SharedFiles must be called while the app still runs, as the app's ends of a script's streams close at its exit.
// It returns nil if no script is spared.
func (c *Child) SharedFiles() *SharedFiles {
	if len(c.Spared()) == 0 {
		return nil
	}
	whole, _ := c.parent.scanner.Tree(c.Root) // Without a process table, no file is known to be shared.
	spared, app := c.split(whole)
	ofApp, ofScript := holdings(app), holdings(spared)
	shared, seen := &SharedFiles{child: c}, map[string]bool{}
	for _, p := range spared {
		for _, file := range p.Files() {
			if file.Writes && !seen[file.Target] {
				seen[file.Target] = true
				shared.add(holding{p, file}, ofApp, ofScript)
			}
		}
	}
	return shared
}

type holding struct {
	holder proc.Process
	proc.File
}

// holdings finds a descriptor for each target. For a pipe, it prefers the reading end.
func holdings(tree []proc.Process) map[string]holding {
	byTarget := map[string]holding{}
	for _, p := range tree {
		for _, file := range p.Files() {
			if _, known := byTarget[file.Target]; !known || !file.Writes {
				byTarget[file.Target] = holding{p, file}
			}
		}
	}
	return byTarget
}

func (t *SharedFiles) add(file holding, ofApp, ofScript map[string]holding) {
	borrow := t.child.parent.keeper.Borrow
	otherEnd := file.OtherEnd()
	appsEnd, appHasOtherEnd := ofApp[otherEnd]
	_, appHasSame := ofApp[file.Target]
	var fd int
	var err error
	switch {
	case !appHasOtherEnd && !appHasSame:
	case file.IsPipe():
		if !ofScript[file.Target].Writes { // The script reads this pipe itself.
			return
		}
		path := fmt.Sprintf("/proc/%d/fd/%d", file.holder.PID, file.FD)
		if fd, err = unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			t.streams = append(t.streams, stream{fd: fd, stderr: file.FD == 2, logged: appsEnd.Writes})
		}
	case appHasOtherEnd: // Node gives a child sockets in place of pipes.
		if fd, err = borrow(appsEnd.holder.PID, appsEnd.FD); err == nil {
			t.streams = append(t.streams, stream{fd: fd, stderr: file.FD == 2})
		}
	case file.Socket() != 0 && !t.isLeased(file.Socket()):
		if fd, err = borrow(file.holder.PID, file.FD); err == nil {
			t.addListener(fd)
		}
	}
	if err != nil {
		log.Printf("%s: cannot take over descriptor %d of pid %d: %v", t.child.spawner.name, file.FD, file.holder.PID, err)
	}
}

func (t *SharedFiles) isLeased(inode uint64) bool {
	return slices.ContainsFunc(t.child.Leases(), func(lease port.Lease) bool { return lease.Inode == inode })
}

func (t *SharedFiles) addListener(fd int) {
	if listens, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listens == 0 {
		fds.Close(fd)
		return
	}
	t.listeners = append(t.listeners, fd)
}

// Detach is called once the app has gone. It frees the app's ports, and sends the scripts' output to the app's log.
func (t *SharedFiles) Detach(output logs.Output) {
	for _, fd := range t.listeners {
		// The socket stays bound while the script holds it, but it no longer keeps a successor from binding.
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
		_ = unix.Shutdown(fd, unix.SHUT_RD) // The app may have done so itself.
		fds.Close(fd)
	}
	for _, s := range t.streams {
		_ = unix.Shutdown(s.fd, unix.SHUT_WR) // A script that reads from the app gets the end. It fails for a pipe.
		if !s.logged {
			t.child.spawner.LogError(t.capture(s, output))
		}
		t.child.parent.streams.hold(s.fd)
	}
}

func (t *SharedFiles) capture(s stream, output logs.Output) error {
	unused, err := fds.Pipe() // A capture takes two streams.
	if err != nil {
		return err
	}
	fds.Close(unused[1])
	fd, err := fds.Dup(s.fd)
	if err != nil {
		fds.Close(unused[0])
		return err
	}
	_ = unix.SetNonblock(fd, true) // It cannot fail for an open descriptor.
	if s.stderr {
		t.child.spawner.log.Capture(output, unused[0], fd)
	} else {
		t.child.spawner.log.Capture(output, fd, unused[0])
	}
	return nil
}

// heldStreams are the streams that spared scripts may still write to.
type heldStreams struct {
	mu   sync.Mutex
	open []int
}

// hold keeps a stream until its writers have gone.
func (h *heldStreams) hold(fd int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = append(h.open, fd)
	go func() {
		for hangUp := []unix.PollFd{{Fd: int32(fd)}}; hangUp[0].Revents == 0; {
			_, _ = unix.Poll(hangUp, -1) // A signal may interrupt it.
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.open = slices.DeleteFunc(h.open, func(other int) bool { return other == fd })
		fds.Close(fd)
	}()
}

// LeaveStreams is for a daemon that is about to exit. If spared scripts still write, it leaves a process that reads.
func (p *Parent) LeaveStreams() {
	const key = "sink"
	p.streams.mu.Lock()
	defer p.streams.mu.Unlock()
	if len(p.streams.open) == 0 {
		return
	}
	err := p.keeper.Spawn(&keeper.Entry{Key: key}, keeper.Sink(os.Args[0], p.streams.open))
	if err == nil {
		err = p.keeper.Delete(key) // The reader ends with the scripts, and no later daemon need know of it.
	}
	if err != nil {
		log.Printf("daemon: nothing will read the output of a script that outlasts this daemon: %v", err)
	}
}
