package proc

import "syscall"

func watch(pid int, birth string) func() (syscall.WaitStatus, bool) {
	return func() (syscall.WaitStatus, bool) {
		pollForExit(pid, birth)
		return 0, false
	}
}
