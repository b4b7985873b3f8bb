package proc

import (
	"syscall"
	"time"
)

// Watch begins to watch a process that is not the caller's child. birth is the value of Birth for that process.
// The returned function waits for the exit. The kernel does not always reveal the status to anyone but the parent.
func Watch(pid int, birth string) (awaitExit func() (status syscall.WaitStatus, known bool)) {
	return watch(pid, birth)
}

// pollForExit is for systems without pidfd_open(2).
func pollForExit(pid int, birth string) {
	for {
		if p, lives := Find(pid); !lives || p.Zombie && !p.threaded || Birth(pid) != birth {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}
