package account

import "syscall"

// Supported is false: macOS has no file-system ids for one thread.
const Supported = false

// Do only ever gets a nil user on macOS.
func Do(_ *syscall.Credential, work func() error) error { return work() }

// MayBind only ever gets a nil user on macOS.
func MayBind(*syscall.Credential, uint16) bool { return true }
