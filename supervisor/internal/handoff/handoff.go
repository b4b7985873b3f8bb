// Package handoff gives gpm's sockets to a program that binds its own. A seccomp
// filter stops the program in bind() and listen(); gpm then puts its socket in
// the place of the program's, and lets it go on.
package handoff

import (
	"fmt"
	"net/netip"
	"syscall"
)

// Call is a bind() or listen() on a TCP socket. Its thread waits for an Answer.
type Call struct {
	ID      uint64
	PID     int
	Inode   uint64         // of the caller's socket
	Address netip.AddrPort // not valid for listen()
	V6Only  bool
	Reuse   bool // the caller set SO_REUSEPORT

	FD      int
	Flags   int
	Options []option
}

// Answer ends a Call. With neither an error nor a socket, the kernel carries the call out.
type Answer struct {
	Errno syscall.Errno
	// Done reports success although no socket is handed over.
	Done bool
}

type option struct{ Level, Name, Value int }

func unavailable(reason string) error {
	return fmt.Errorf("this host cannot share a port by bind handoff: %s; use --proxy ADDRESS for an HTTP server that reads $PORT, --listen for one that takes sockets as from systemd, or --exec-mode fork", reason)
}
