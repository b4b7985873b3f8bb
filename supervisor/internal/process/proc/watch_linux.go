package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func watch(pid int, birth string) func() (syscall.WaitStatus, bool) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err == nil && Birth(pid) != birth { // The pid belongs to another process by now.
		_ = unix.Close(fd)
		err = unix.ESRCH
	}
	if err != nil {
		return func() (syscall.WaitStatus, bool) {
			pollForExit(pid, birth)
			return statusOfZombie(pid, birth)
		}
	}
	return func() (syscall.WaitStatus, bool) {
		_ = unix.SetNonblock(fd, true) // The runtime then polls the descriptor, and no thread waits for it.
		pidfd := os.NewFile(uintptr(fd), "pidfd")
		defer pidfd.Close()
		if awaitReadable(pidfd) != nil {
			pollForExit(pid, birth)
		}
		if status, known := statusOfZombie(pid, birth); known {
			return status, true
		}
		return statusOfReaped(fd)
	}
}

func awaitReadable(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
}

// statusOfZombie works until the parent has reaped the process.
func statusOfZombie(pid int, birth string) (_ syscall.WaitStatus, known bool) {
	const firstAfterName, exitCode = 3, 52 // the numbers of fields in proc_pid_stat(5)
	dir := "/proc/" + strconv.Itoa(pid)
	// A reader who may not trace the process sees an exit code of 0. The link cwd needs the same right.
	if _, err := os.Readlink(dir + "/cwd"); errors.Is(err, os.ErrPermission) {
		return 0, false
	}
	stat := contents(dir + "/stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= exitCode-firstAfterName || Birth(pid) != birth {
		return 0, false
	}
	status, err := strconv.ParseUint(fields[exitCode-firstAfterName], 10, 32)
	return syscall.WaitStatus(status), err == nil
}

// statusOfReaped works from Linux 6.15.
func statusOfReaped(pidfd int) (_ syscall.WaitStatus, known bool) {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if unix.IoctlPidfdInfo(pidfd, &info) != nil || info.Mask&unix.PIDFD_INFO_EXIT == 0 {
		return 0, false
	}
	return syscall.WaitStatus(info.Exit_code), true
}
