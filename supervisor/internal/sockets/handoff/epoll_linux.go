package handoff

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// epoll follows an open file, not its number. So a program that polls its socket
// before bind(), as Boost.Asio and Netty do, would never hear of gpm's.

// watch is a socket's entry in an epoll instance.
type watch struct {
	events uint32
	data   uint64
}

// carryWatches adds socket wherever the caller's own is watched.
func (l *Listener) carryWatches(call *Call, socket int) (err error) {
	l.originals.eachEpoll(func(epoll int) {
		if w, found := watchIn(fmt.Sprint("/proc/self/fdinfo/", epoll), call); found {
			err = cmp.Or(err, l.rewatch(epoll, socket, call.FD, w))
		}
	})
	dir := fmt.Sprintf("/proc/%d/", call.PID)
	open, _ := os.ReadDir(dir + "fd") // The caller has gone then.
	for _, entry := range open {
		if kind, _ := os.Readlink(dir + "fd/" + entry.Name()); kind != "anon_inode:[eventpoll]" {
			continue
		}
		w, found := watchIn(dir+"fdinfo/"+entry.Name(), call)
		if !found {
			continue
		}
		number, _ := strconv.Atoi(entry.Name())
		if epoll, refused := borrow(call.PID, number); refused == nil { // Or else it is among the originals.
			err = cmp.Or(err, l.rewatch(epoll, socket, call.FD, w))
			unix.Close(epoll)
		}
	}
	return err
}

func watchIn(fdinfo string, call *Call) (w watch, found bool) {
	text, _ := os.ReadFile(fdinfo) // One that has been closed watches nothing.
	for line := range strings.Lines(string(text)) {
		var fd, position int
		var inode uint64
		_, err := fmt.Sscanf(line, "tfd: %d events: %x data: %x pos:%d ino:%x",
			&fd, &w.events, &w.data, &position, &inode)
		if err == nil && fd == call.FD && inode == call.Inode {
			return w, true
		}
	}
	return watch{}, false
}

// rewatch takes another process: the program will name the entry by the socket's number, which here is taken.
func (l *Listener) rewatch(epoll, socket, number int, w watch) error {
	const closed = ^uintptr(0)
	files := slices.Repeat([]uintptr{closed}, max(number, 2)+2)
	files[number], files[len(files)-1] = uintptr(socket), uintptr(epoll)
	args := append(slices.Clone(l.stage), fmt.Sprint(len(files)-1, number, w.events, w.data))
	pid, err := syscall.ForkExec("/proc/self/exe", args, &syscall.ProcAttr{Files: files})
	if err != nil {
		return err
	}
	var status unix.WaitStatus
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(pid, &status, 0, nil)
	}
	if err == nil && status != 0 {
		return unix.EIO
	}
	return err
}

// Rewatch is the stage that adds a socket to an epoll instance. It takes the arguments after the Stage.
func Rewatch(args []string) error {
	var epoll, socket int
	var w watch
	if _, err := fmt.Sscan(strings.Join(args, " "), &epoll, &socket, &w.events, &w.data); err != nil {
		return err
	}
	event := unix.EpollEvent{Events: w.events, Fd: int32(w.data), Pad: int32(w.data >> 32)}
	return unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, socket, &event)
}
