package proc

// AnyThreadBusy is [Busy], as the system does not list threads.
func AnyThreadBusy(pid int) bool { return Busy(pid) }
