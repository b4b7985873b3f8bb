package proxy

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// giveUpRoot makes the process that of an account, given as UID:GID, and returns the path to dial for its channel.
//
// The proxy holds keys that the account may not read. So no other process of the account
// may trace the proxy, read its memory, or connect to its channel.
func giveUpRoot(account, channel string) (dialable string, err error) {
	var uid, gid int
	if _, err := fmt.Sscanf(account, "%d:%d", &uid, &gid); err != nil {
		return "", fmt.Errorf("%q is not UID:GID", account)
	}
	// The channel is in the home, which only root may enter. This descriptor is the account's only way to it.
	fd, err := unix.Open(channel, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", fmt.Errorf("cannot open %s: %w", channel, err)
	}
	dialable = fmt.Sprint("/proc/self/fd/", fd)
	for _, step := range []func() error{
		func() error { return os.Chown(dialable, uid, gid) },
		func() error { return syscall.Setgroups(nil) },
		func() error { return syscall.Setresgid(gid, gid, gid) },
		// A new effective uid resets the dumpable flag to fs.suid_dumpable, which may allow tracing.
		// Root stays as the saved uid until the flag is cleared, as that too keeps the account from tracing.
		func() error { return syscall.Setresuid(uid, uid, 0) },
		func() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) },
		func() error { return syscall.Setresuid(uid, uid, uid) },
	} {
		if err := step(); err != nil {
			return "", fmt.Errorf("cannot become user %d: %w", uid, err)
		}
	}
	return dialable, nil
}
