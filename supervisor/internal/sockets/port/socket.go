package port

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

type role string

const (
	// A group's catch-all socket is its first. Connections wait there while no instance is ready.
	catchAll role = "lobby"
	// A spare is never steered to. Its index is not known, and changes as others leave.
	spare role = "spare"
	// A leased socket is held by its owner, and keeps its index.
	leased role = "leased"
	// An orphan was leased, and stays until no connection is on its way to it.
	orphan role = "orphan"
	// A connection is in hand from when gpm accepts it until an instance has it.
	inHand role = "connection"
	// A connection is parked while gpm waits for its client's next request.
	parked role = "parked"
	// Both ends of a relay are stored from one daemon's hand-over until the next one's start.
	relayed role = "relayed"
)

// record is what the keeper stores with a socket.
type record struct {
	Address   addr.Address        `json:"Address"`
	Role      role                `json:"Role"`
	Index     int                 `json:"Index,omitempty"`
	Owner     string              `json:"Owner,omitempty"`
	PID       int                 `json:"PID,omitempty"`
	Listening bool                `json:"Listening,omitempty"`
	Takes     bool                `json:"Takes,omitempty"` // its owner can be handed a connection
	User      *syscall.Credential `json:"User,omitempty"`
	Mode      os.FileMode         `json:"Mode,omitempty"`     // what the app last asked of a catch-all socket's file
	Until     time.Time           `json:"Until,omitzero"`     // when a parked connection is closed
	Server    string              `json:"Server,omitempty"`   // the key of a relayed client's other end
	Answered  *time.Time          `json:"Answered,omitempty"` // when that has spoken, if it has last
}

type socket struct {
	record
	key   string
	fd    int
	inode uint64

	served     bool // it has been a target
	steered    bool
	handshakes handshakes
	taker      Taker         // nil unless the owner can be handed a connection
	incoming   int           // connections that gpm is passing to the owner
	queued     time.Time     // since when every look has found a connection waiting
	stalled    bool          // until the owner answers a ping
	pinged     chan struct{} // closed when the owner answers; nil if no ping is out
	adopted    time.Time
	questioned time.Time // when the owner was last reported stuck
	wire       *tripwire
	visited    bool
}

func inodeOf(fd int) uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // It cannot fail for an open socket.
	return stat.Ino
}

func (s *Set) newKey() string { return fmt.Sprintf("%s%016x", s.prefix, rand.Uint64()) }

// keep takes over fd, and has the keeper hold it too.
func (g *group) keep(fd int, r record) (*socket, error) {
	s := &socket{record: r, key: g.set.newKey(), fd: fd, inode: inodeOf(fd)}
	if err := g.save(s, fd); err != nil {
		fds.Close(fd)
		return nil, err
	}
	g.sockets = append(g.sockets, s)
	return s, nil
}

func (g *group) save(s *socket, files ...int) error {
	data, err := json.Marshal(s.record)
	if err != nil {
		return err
	}
	return g.set.store.Put(s.key, data, files...)
}

func bind(address addr.Address, reusePort bool) (int, error) {
	open := fds.Socket
	if address.UDP {
		open = fds.DatagramSocket
	}
	fd, err := open(family(address))
	if err != nil {
		return -1, err
	}
	flag := map[bool]int{true: 1}
	if address.Path == "" && !address.UDP { // With either option, strangers could bind a UDP port too.
		err = errors.Join(
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, flag[reusePort]))
	}
	if err == nil && family(address) == unix.AF_INET6 {
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, flag[address.V6Only])
	}
	if err == nil {
		err = unix.Bind(fd, sockaddr(address))
	}
	if err != nil {
		fds.Close(fd)
		return -1, err
	}
	return fd, nil
}

// listen adds a socket to the tail of the group.
func (g *group) listen(as role) error {
	var fd int
	err := account.Do(g.user, func() (err error) {
		fd, err = bind(g.address, !g.shared())
		return err
	})
	if err != nil {
		return err
	}
	const longestQueue = 65535 // The kernel lowers it to somaxconn.
	if !g.address.UDP {
		err = unix.Listen(fd, longestQueue)
	}
	if err != nil {
		fds.Close(fd)
		return err
	}
	_, err = g.keep(fd, record{Address: g.address, Role: as, User: g.user})
	return err
}

// reset closes a connection so that its client sees an error at once.
func reset(conn int) {
	abortOnClose(conn)
	fds.Close(conn)
}

func abortOnClose(conn int) {
	_ = unix.SetsockoptLinger(conn, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // Or else it ends with a FIN.
}
