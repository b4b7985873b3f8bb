package handoff

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/sockets/fds"
)

// Where pidfd_getfd is forbidden, gpm can see into a descriptor only if gpm has made that descriptor.
// So gpm makes the program's TCP sockets and epoll instances, and keeps the latest.
const mostSockets, mostEpolls = 64, 256

// originals are gpm's copies of the descriptors that it has made for a program.
type originals struct {
	mu sync.Mutex
	// A socket is kept until its first bind, listen or connect, as a copy would keep its connection open.
	sockets []original
	epolls  []original
}

type original struct {
	fd    int
	inode uint64
}

// create answers a socket() or epoll_create(). If anything goes wrong, the kernel carries the call out.
func (l *Listener) create(n *notification) {
	fd, closeOnExec := makeFor(n)
	if fd < 0 {
		l.respond(response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
		return
	}
	number, err := ioctlValue(l.fd, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&addFD{
		id: n.id, source: uint32(fd), newFlags: uint32(closeOnExec),
	}))
	if err != nil {
		fds.Close(fd)
		l.respond(response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
		return
	}
	l.originals.keep(fd, n.syscall == unix.SYS_SOCKET)
	l.respond(response{id: n.id, value: int64(number)})
}

// makeFor makes the descriptor that a call asks for. It returns -1 for a call that gpm leaves to the kernel.
func makeFor(n *notification) (fd, closeOnExec int) {
	switch first := int(int32(n.args[0])); {
	case n.syscall == unix.SYS_SOCKET:
		kind := int(int32(n.args[1]))
		return makeSocket(n.thread, first, kind, int(int32(n.args[2]))), kind & unix.SOCK_CLOEXEC
	case n.syscall == unix.SYS_EPOLL_CREATE1 && first&^unix.EPOLL_CLOEXEC == 0:
		closeOnExec = first
	case n.syscall == unix.SYS_EPOLL_CREATE1 || first <= 0:
		return -1, 0
	}
	fd, _ = unix.EpollCreate1(unix.EPOLL_CLOEXEC) // On an error, fd is -1.
	return fd, closeOnExec
}

// makeSocket makes a TCP socket as the thread's user, since firewalls and routing rules may go by a socket's user.
func makeSocket(thread uint32, family, kind, protocol int) int {
	isIP := family == unix.AF_INET || family == unix.AF_INET6
	if !isIP || kind&^(unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK) != unix.SOCK_STREAM {
		return -1
	}
	dir := fmt.Sprintf("/proc/%d/", thread)
	var owner unix.Stat_t
	if !sharesNetwork(dir) || unix.Stat(dir, &owner) != nil {
		return -1
	}
	var user *syscall.Credential
	if int(owner.Uid) != os.Geteuid() {
		user = &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
	}
	fd := -1
	_ = account.Do(user, func() (err error) { // On an error, fd stays -1.
		fd, err = unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
		return err
	})
	return fd
}

func (o *originals) keep(fd int, socket bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // It cannot fail for an open descriptor.
	kept, most := &o.epolls, mostEpolls
	if socket {
		kept, most = &o.sockets, mostSockets
	}
	*kept = append(*kept, original{fd, stat.Ino})
	if len(*kept) > most {
		fds.Close((*kept)[0].fd)
		*kept = slices.Delete(*kept, 0, 1)
	}
}

// takeSocket returns a descriptor that the caller must close, or -1.
func (o *originals) takeSocket(inode uint64) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := slices.IndexFunc(o.sockets, func(s original) bool { return s.inode == inode })
	if i < 0 {
		return -1
	}
	fd := o.sockets[i].fd
	o.sockets = slices.Delete(o.sockets, i, i+1)
	return fd
}

func (o *originals) eachEpoll(visit func(fd int)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, epoll := range o.epolls {
		visit(epoll.fd)
	}
}

func (o *originals) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, kept := range slices.Concat(o.sockets, o.epolls) {
		fds.Close(kept.fd)
	}
	o.sockets, o.epolls = nil, nil
}
