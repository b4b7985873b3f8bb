package handoff

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Install installs the filter, and sends its listener over the socket at
// descriptor link. With connects set, the filter stops connect() too.
// The calling goroutine must then exec the program.
func Install(link int, connects bool) error {
	runtime.LockOSThread() // The filter is this thread's, and exec keeps this thread alone.
	listener, err := install(stopped(connects))
	if err != nil {
		return unavailable(explain(err))
	}
	if err := unix.Sendmsg(link, []byte{0}, unix.UnixRights(listener), nil, 0); err != nil {
		return fmt.Errorf("cannot reach the keeper: %w", err)
	}
	unix.CloseOnExec(link)
	return nil
}

func explain(err error) string {
	switch {
	case errors.Is(err, unix.EBUSY):
		return "another seccomp listener already watches gpm, as on WSL2 with mirrored networking"
	case errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS):
		return "it needs Linux 5.9 or later, with seccomp"
	}
	return "seccomp: " + err.Error()
}

// stopped lists the calls that the filter reports.
func stopped(connects bool) []uint32 {
	calls := []uint32{unix.SYS_BIND, unix.SYS_LISTEN}
	if !canBorrow() {
		return slices.Concat(calls, []uint32{unix.SYS_CONNECT, unix.SYS_SOCKET}, epollCreators)
	}
	if connects {
		return append(calls, unix.SYS_CONNECT)
	}
	return calls
}

func install(calls []uint32) (listener int, err error) {
	const killable = unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV // Linux 5.19
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | killable)
	listener, err = seccomp(flags, calls)
	if errors.Is(err, unix.EINVAL) {
		flags &^= killable
		listener, err = seccomp(flags, calls)
	}
	if errors.Is(err, unix.EACCES) { // Only CAP_SYS_ADMIN may filter without no_new_privs.
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			listener, err = seccomp(flags, calls)
		}
	}
	// Linux 5.0 to 5.8 have a listener, but cannot add a descriptor to the caller.
	if err == nil && errors.Is(ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&addFD{})), unix.EINVAL) {
		err = unix.EINVAL
	}
	return listener, err
}

func seccomp(flags uintptr, calls []uint32) (int, error) {
	const load, equals, finish = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	architecture, known := map[string]uint32{
		"amd64": unix.AUDIT_ARCH_X86_64,
		"arm64": unix.AUDIT_ARCH_AARCH64,
	}[runtime.GOARCH]
	if !known {
		return -1, errors.New("gpm has no filter for " + runtime.GOARCH)
	}
	filter := []unix.SockFilter{
		{Code: load, K: 4}, // Another architecture's calls have other numbers.
		{Code: equals, K: architecture, Jf: uint8(1 + len(calls))},
		{Code: load, K: 0},
	}
	for i, call := range calls {
		filter = append(filter, unix.SockFilter{Code: equals, K: call, Jt: uint8(len(calls) - i)})
	}
	filter = append(filter,
		unix.SockFilter{Code: finish, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: finish, K: unix.SECCOMP_RET_USER_NOTIF})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, kernels before 5.16 slow every filtered process against Spectre.
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
