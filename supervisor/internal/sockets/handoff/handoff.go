// Package handoff gives gpm's sockets to a program that binds its own. A seccomp
// filter stops the program in bind() and listen(); gpm then puts its socket in
// the place of the program's, and lets it go on.
package handoff

import (
	"fmt"
	"net/netip"
	"syscall"
)

// Call is a bind(), listen() or connect() on a TCP socket. The calling thread waits for an Answer.
type Call struct {
	ID      uint64         `json:"ID"`
	PID     int            `json:"PID"`
	Inode   uint64         `json:"Inode"`   // of the caller's socket
	Address netip.AddrPort `json:"Address"` // not valid for listen()
	V6Only  bool           `json:"V6Only"`
	Reuse   bool           `json:"Reuse"` // the caller set SO_REUSEPORT
	// Connects marks a connect() to Address.
	Connects bool `json:"Connects,omitempty"`

	FD      int      `json:"FD"`
	Flags   int      `json:"Flags"`
	Options []option `json:"Options"`
}

// Answer ends a Call. With neither an error nor a socket, the kernel carries the call out.
type Answer struct {
	Errno syscall.Errno `json:"Errno"`
	// Done reports success although no socket is handed over.
	Done bool `json:"Done"`
	// Last means that no further connect() is of interest.
	Last bool `json:"Last,omitempty"`
}

// Stage is the command line with which a listener runs gpm again, so that gpm calls Rewatch.
type Stage []string

type option struct {
	Level int `json:"Level"`
	Name  int `json:"Name"`
	Value int `json:"Value"`
}

func unavailable(reason string) error {
	return fmt.Errorf("this host cannot share a port by bind handoff: %s; "+
		"use --proxy ADDRESS for an HTTP server that reads $PORT, "+
		"--listen for one that takes sockets as from systemd, or --exec-mode fork",
		reason)
}
