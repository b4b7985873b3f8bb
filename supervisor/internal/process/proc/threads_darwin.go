package proc

import "errors"

// AnyThreadBusy is [Busy], as the system does not list threads.
func AnyThreadBusy(pid int) bool { return Busy(pid) }

// Descendants always fails, as the system does not list a process's children.
func Descendants(int) ([]Process, error) { return nil, errors.ErrUnsupported }
