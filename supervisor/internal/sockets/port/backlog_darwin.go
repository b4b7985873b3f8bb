package port

import "net"

// Backlog sees no connection on macOS.
type Backlog struct{}

// OpenBacklog must be followed by Close.
func OpenBacklog() Backlog { return Backlog{} }

// Close has nothing to free.
func (Backlog) Close() {}

// Pause is never needed.
func (Backlog) Pause() {}

// Holds reports whether a connection is known to wait for its accept.
func (Backlog) Holds(net.Conn) bool { return false }

// Accepted is not known on macOS.
func Accepted(net.Conn) bool { return false }
