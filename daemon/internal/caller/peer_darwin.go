package caller

import "golang.org/x/sys/unix"

func peerPID(socket int) int {
	pid, _ := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // It is 0 if the caller has gone.
	return pid
}
