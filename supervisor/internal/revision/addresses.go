package revision

import (
	"strconv"

	"gpm/ipc"
	"gpm/supervisor/internal/sockets/addr"
)

// Socket is a listening socket that is open when the app starts.
type Socket struct {
	Name    string       `json:"Name"` // for LISTEN_FDNAMES
	Address addr.Address `json:"Address"`
}

// OfProxy returns the revision that a proxy runs: gpm itself, started with its socket open.
func OfProxy(address addr.Address, args ...string) *Revision {
	return &Revision{Cwd: "/", Args: args, Sockets: []Socket{{"proxy", address}}}
}

// HeldToPort reports whether an instance must listen on the port that the key port declares.
// In a PM2 file, that key only sets $PORT.
func (r *Revision) HeldToPort() bool {
	return r.Spec.Port != 0 && r.Sharing() != ipc.Proxy && !r.isFromPM2File()
}

// PortAt is the $PORT of the instance at an index, or 0 if it has none.
func (r *Revision) PortAt(index int) uint16 {
	number, _ := strconv.ParseUint(r.Env.With(r.Identity(0, index))["PORT"], 10, 16)
	return uint16(number)
}
