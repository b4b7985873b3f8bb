// Package account lets a root daemon do things for an app with no more than its user's rights.
package account

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported reports whether apps can run as other users here.
const Supported = true

// Do runs work with a user's rights to files, or with the daemon's own if the user is nil.
// These ids belong to one thread, so they do not hold for a goroutine that work starts.
func Do(user *syscall.Credential, work func() error) error {
	if user == nil {
		return work()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := unix.Getgroups()
	if err != nil {
		return err
	}
	var groups []int
	for _, group := range user.Groups {
		groups = append(groups, int(group))
	}
	if err := become(int(user.Uid), int(user.Gid), groups); err != nil {
		return err
	}
	defer func() { _ = become(os.Geteuid(), os.Getegid(), own) }() // Root may always go back.
	return work()
}

func become(uid, gid int, groups []int) error {
	if err := unix.Setgroups(groups); err != nil {
		return err
	}
	_ = unix.Setfsgid(gid) // Neither call reports a failure, so the result is read back.
	_ = unix.Setfsuid(uid)
	if now, _ := unix.SetfsuidRetUid(-1); now != uid {
		return unix.EPERM
	}
	return nil
}

// MayBind reports whether the kernel would let the user bind a TCP port.
func MayBind(user *syscall.Credential, port uint16) bool {
	if user == nil || user.Uid == 0 {
		return true
	}
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	first, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		first = 1024
	}
	return int(port) >= first
}
