package revision

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/sockets/addr"
)

// Socket is one that the app is started with.
type Socket struct {
	Name    string       `json:"Name"` // for LISTEN_FDNAMES
	Address addr.Address `json:"Address"`
}

// OfProxy is what a proxy runs: gpm itself, as a program that is started with its socket open.
func OfProxy(address addr.Address, args ...string) *Revision {
	return &Revision{Cwd: "/", Args: args, Sockets: []Socket{{"proxy", address}}}
}

// HeldToPort reports whether an instance must listen on its port key. In a PM2 file, that only sets PORT.
func (r *Revision) HeldToPort() bool {
	return r.Spec.Port != 0 && r.Sharing() != ipc.Proxy && !r.isFromPM2File()
}

func (r *Revision) isFromPM2File() bool {
	return r.File != "" && !strings.EqualFold(filepath.Ext(r.File), ".toml")
}

// LaterProofTime is the ProofTime of a newcomer without a port, once another newcomer has passed.
func (r *Revision) LaterProofTime() time.Duration {
	const longestFromPM2 = 500 * time.Millisecond
	if r.isFromPM2File() {
		return min(r.ProofTime(), longestFromPM2)
	}
	return r.ProofTime()
}

// ProofTime is how long a newcomer must stay up before a command takes it for good.
// To PM2, min_uptime only tells a crash loop apart, so its files often give minutes.
func (r *Revision) ProofTime() time.Duration {
	const longestFromPM2 = 5 * time.Second
	if r.isFromPM2File() {
		return min(time.Duration(r.Spec.MinUptime), longestFromPM2)
	}
	return time.Duration(r.Spec.MinUptime)
}

// PortAt is the $PORT of the instance at an index, or 0 if it has none.
func (r *Revision) PortAt(index int) uint16 {
	number, _ := strconv.ParseUint(r.Env.With(r.Identity(0, index))["PORT"], 10, 16)
	return uint16(number)
}
