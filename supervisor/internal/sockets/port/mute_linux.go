package port

import (
	"errors"

	"golang.org/x/sys/unix"
)

// setMuted makes a listener ignore new connections, while handshakes under way complete.
//
// It demands the highest TTL, which no client sends. A socket filter would do too, but is root's alone.
// A connection inherits the demand, so each that is accepted meanwhile must be unmuted.
func setMuted(socket int, muted bool) error {
	least := map[bool]int{true: 255}[muted]
	err := unix.SetsockoptInt(socket, unix.IPPROTO_IP, unix.IP_MINTTL, least)
	if family, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN); family == unix.AF_INET6 {
		err = errors.Join(err, unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_MINHOPCOUNT, least))
	}
	if !muted {
		_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) // An earlier release mutes so.
	}
	return err
}
