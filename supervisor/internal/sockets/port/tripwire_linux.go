package port

import (
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	mostWires = 1024
	cmdPoll   = 5
)

// request is a struct iocb, on a little-endian machine.
type request struct {
	data             uint64
	key, rwFlags     uint32
	opcode, priority uint16
	fd               uint32
	events           uint64
	_                [4]uint64
}

// event is a struct io_event.
type event struct {
	data uint64
	_    [3]uint64
}

// tripwire tells whether a socket has been readable, however briefly.
// It keeps the socket open until it is tripped or removed.
//
// poll() and epoll look again before they return, so they miss a connection that another process has accepted
// meanwhile. An AIO poll completes in the wake-up itself, and needs no thread to wait.
type tripwire struct {
	request request
	tripped bool
}

var ring struct {
	sync.Mutex
	context uintptr
	serial  uint64
	pending map[uint64]*tripwire
}

// setTripwire returns a wire that is tripped at once if the socket is readable now.
func setTripwire(socket int) (*tripwire, error) {
	ring.Lock()
	defer ring.Unlock()
	if ring.pending == nil {
		if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, mostWires, uintptr(unsafe.Pointer(&ring.context)), 0); errno != 0 {
			return nil, fmt.Errorf("io_setup: %w", errno)
		}
		ring.pending = map[uint64]*tripwire{}
	}
	reap()
	ring.serial++
	w := &tripwire{request: request{data: ring.serial, opcode: cmdPoll, fd: uint32(socket), events: unix.POLLIN}}
	ring.pending[ring.serial] = w
	list := &w.request
	if _, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, ring.context, 1, uintptr(unsafe.Pointer(&list))); errno != 0 {
		delete(ring.pending, ring.serial)
		return nil, fmt.Errorf("io_submit: %w", errno)
	}
	return w, nil
}

// Tripped reports whether the socket has been readable since the wire was set.
func (w *tripwire) Tripped() bool {
	ring.Lock()
	defer ring.Unlock()
	reap()
	return w.tripped
}

// Remove lets go of the socket. The wire may be nil.
func (w *tripwire) Remove() {
	if w != nil && !w.Tripped() {
		// The error is EINPROGRESS, or says that the wire has just been tripped.
		_, _, _ = unix.Syscall(unix.SYS_IO_CANCEL, ring.context, uintptr(unsafe.Pointer(&w.request)), 0)
	}
}

// reap marks the wires that the kernel has tripped. The caller holds the lock of ring.
func reap() {
	var events [64]event
	var noWait unix.Timespec
	for {
		n, _, errno := unix.Syscall6(unix.SYS_IO_GETEVENTS, ring.context, 0, uintptr(len(events)),
			uintptr(unsafe.Pointer(&events)), uintptr(unsafe.Pointer(&noWait)), 0)
		if errno != 0 || n == 0 {
			return
		}
		for _, e := range events[:n] {
			ring.pending[e.data].tripped = true
			delete(ring.pending, e.data)
		}
	}
}
