package port

import "gpm/supervisor/internal/sockets/addr"

// InFlight counts every connection, as the kernel does not say which side has written last.
func InFlight(_ []addr.Address, connections []uint64) int { return len(connections) }
