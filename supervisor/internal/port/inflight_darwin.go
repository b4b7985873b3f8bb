package port

// InFlight counts every connection, as the kernel does not say which side has written last.
func InFlight(_ []Address, connections []uint64) int { return len(connections) }
