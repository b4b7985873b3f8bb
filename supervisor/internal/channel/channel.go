// Package channel is the daemon's end of a child's connection: JSON lines on a Unix socket.
package channel

import (
	"bufio"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"gpm/supervisor/internal/fds"
)

const (
	longestMessage = 1 << 20
	longestQueue   = 256
)

var (
	errClosed = errors.New("the child's channel is closed")
	errFull   = errors.New("the child does not read its channel")
)

// The types that begin with "gpm:" are between the daemon and the Node preload.
const (
	Ready = "ready" // from the child

	Listen    = "gpm:listen"    // from the child: it wants a socket
	Socket    = "gpm:socket"    // the answer, with the descriptor or an error
	Listening = "gpm:listening" // from the child; without a socket, it has bound one itself
	Closed    = "gpm:closed"    // from the child
	Attached  = "gpm:attached"  // from the child, first on every connection
	Serve     = "gpm:serve"     // start to accept on shared sockets
	Drain     = "gpm:drain"     // stop, and end keep-alive connections

	KeptAlive = "gpm:kept-alive" // from the child: how many reused connections it has
	Shed      = "gpm:shed"       // end so many of them

	Routes = "gpm:routes" // to the proxy: where requests go
	Routed = "gpm:routed" // from the proxy: the version that it follows, and which former backends are still busy

	connection = "gpm:connection" // with a descriptor
	ping       = "gpm:ping"
	ack        = "gpm:ack" // from the child, for any message with an id
)

// Message is a line in either direction.
type Message struct {
	Type    string `json:"type"`
	ID      uint64 `json:"id,omitempty"`
	PID     int    `json:"pid,omitempty"`
	Host    string `json:"host,omitempty"`
	Port    uint16 `json:"port,omitempty"`
	Path    string `json:"path,omitempty"`
	V6Only  bool   `json:"v6only,omitempty"`
	Reuse   bool   `json:"reuse,omitempty"`
	Socket  uint64 `json:"socket,omitempty,string"`
	Shared  bool   `json:"shared,omitempty"`
	Error   string `json:"error,omitempty"`
	Node    string `json:"node,omitempty"` // its version
	GraceMS int64  `json:"grace_ms,omitempty"`
	Count   int    `json:"count,omitempty"`
	Even    bool   `json:"even,omitempty"` // with Serve: report KeptAlive

	Version int      `json:"version,omitempty"`
	Routing *Routing `json:"routing,omitempty"`
	Busy    []int    `json:"busy,omitempty"` // serials
}

// Routing is all that a proxy is told.
type Routing struct {
	Backends []Backend
	Cookie   string         // names the cookie that keeps a client on one instance, if any does
	Trusted  []netip.Prefix // the peers whose forwarding headers are kept
	Hold     time.Duration  // how long a request waits for a backend
}

// Backend is a process that takes requests from the proxy.
type Backend struct {
	Serial, Index int
	Address       string
}

// Conn is one connection from a child. Sending never waits for the child.
type Conn struct {
	// Preloaded is for the connection's owner to set, when the child has said Attached.
	Preloaded bool

	socket *net.UnixConn

	mu      sync.Mutex
	closed  bool
	queue   []outgoing
	lastID  uint64
	waiting map[uint64]chan error
}

type outgoing struct {
	line  []byte
	files []int
}

// NewConn takes over socket. Serve must follow.
func NewConn(socket *net.UnixConn) *Conn {
	return &Conn{socket: socket, waiting: map[uint64]chan error{}}
}

// Serve passes each message to handle, until the child hangs up or oversteps the size limit.
func (c *Conn) Serve(handle func(Message)) {
	lines := bufio.NewScanner(c.socket)
	lines.Buffer(make([]byte, 512), longestMessage)
	for lines.Scan() {
		var m Message
		if string(lines.Bytes()) == `"ready"` {
			m.Type = Ready
		} else if json.Unmarshal(lines.Bytes(), &m) != nil {
			continue
		}
		if m.Type == ack {
			c.answer(m.ID, nil)
		} else if m.Type == ping { // The proxy has this end of a Conn too.
			_ = c.Send(Message{Type: ack, ID: m.ID}) // If the peer has gone, the next read says so.
		} else {
			handle(m)
		}
	}
	c.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, answered := range c.waiting {
		answered <- errClosed
	}
	clear(c.waiting)
}

// Close ends Serve.
func (c *Conn) Close() { c.socket.Close() }

// Send queues a message, and takes over the descriptors that go with it.
func (c *Conn) Send(m Message, files ...int) error {
	line, err := json.Marshal(m)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		err = errClosed
	} else if len(c.queue) >= longestQueue {
		err = errFull
	}
	if err != nil {
		fds.Close(files...)
		return err
	}
	if c.queue = append(c.queue, outgoing{append(line, '\n'), files}); len(c.queue) == 1 {
		go c.write(c.queue[0])
	}
	return nil
}

// write runs while the queue is not empty.
func (c *Conn) write(next outgoing) {
	for more := true; more; {
		// After a failure Serve still reads what the child said last, and then ends.
		if fds.Send(c.socket, next.line, next.files...) != nil {
			_ = c.socket.CloseWrite()
		}
		fds.Close(next.files...)
		c.mu.Lock()
		c.queue = c.queue[1:]
		if more = len(c.queue) > 0; more {
			next = c.queue[0]
		}
		c.mu.Unlock()
	}
}

// Ping waits until the child's event loop has turned.
func (c *Conn) Ping() error { return c.ask(Message{Type: ping}) }

// Take waits until the child has a copy of conn, as if accepted from the listener with that inode.
func (c *Conn) Take(listener uint64, conn int) error {
	copied, err := fds.Dup(conn)
	if err != nil {
		return err
	}
	return c.ask(Message{Type: connection, Socket: listener}, copied)
}

func (c *Conn) ask(m Message, files ...int) error {
	answered := make(chan error, 1)
	c.mu.Lock()
	c.lastID++
	m.ID, c.waiting[c.lastID] = c.lastID, answered
	c.mu.Unlock()
	if err := c.Send(m, files...); err != nil {
		c.answer(m.ID, err)
	}
	return <-answered
}

func (c *Conn) answer(id uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered := c.waiting[id]; answered != nil {
		answered <- err
		delete(c.waiting, id)
	}
}
