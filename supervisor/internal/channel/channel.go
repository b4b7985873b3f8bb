// Package channel is the daemon's end of a child's connection: JSON lines on a Unix socket.
package channel

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"gpm/ipc"
	"gpm/supervisor/internal/sockets/fds"
)

var (
	errClosed = errors.New("its channel has closed")
	// ErrTooLong ends a connection, as the rest of the line may never end.
	ErrTooLong = errors.New("it has sent a message of over 1 MiB")
)

// Conn is one connection from a child. Sending never waits for the child.
type Conn struct {
	// Takes is set in the proxy's process, whose end of the channel is handed connections.
	Takes bool

	socket *net.UnixConn
	input  input

	mu      sync.Mutex
	closed  bool
	queue   []outgoing
	queued  int    // bytes in the queue or being written
	latest  []byte // a line from PostLatest that waits for room in the queue
	lastID  uint64
	waiting map[uint64]chan error // by the id of each message that has no ack yet
}

// NewConn takes over socket. Serve must follow.
func NewConn(socket *net.UnixConn) *Conn {
	return &Conn{socket: socket, waiting: map[uint64]chan error{}}
}

// Serve reads the child's lines. It passes Ready and the reserved types to obey, and every other line to hear.
// Serve returns when the child has hung up, or with ErrTooLong.
func (c *Conn) Serve(obey func(Message), hear func(Envelope)) (err error) {
	c.input.socket = c.socket
	defer func() { fds.Close(c.input.files...) }()
	lines := bufio.NewScanner(&c.input)
	lines.Buffer(make([]byte, 512), ipc.MaxMessage+len("\r\n"))
	for lines.Scan() {
		c.dispatch(bytes.TrimSpace(lines.Bytes()), obey, hear)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		err = ErrTooLong
		c.Refuse("a message is at most 1 MiB; this connection ends", nil)
		c.linger()
	}
	c.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, answered := range c.waiting {
		answered <- errClosed
	}
	clear(c.waiting)
	return err
}

func (c *Conn) dispatch(line []byte, obey func(Message), hear func(Envelope)) {
	envelope := Envelope{Line: line}
	fault, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &envelope))
	var m Message
	switch unfit := ipc.CheckJSON(line); {
	case len(line) == 0:
	case malformed:
		c.Refuse(fmt.Sprintf("a line is not JSON: %v", fault), nil)
	case unfit != nil:
		c.Refuse(fmt.Sprintf("a line is refused: %v", unfit), nil)
	case envelope.Type == Ready || string(line) == `"ready"`:
		obey(Message{Type: Ready})
	case !strings.HasPrefix(envelope.Type, Reserved):
		hear(envelope)
	case json.Unmarshal(line, &m) != nil:
		c.Refuse("the types that begin with gpm: are reserved", nil)
	case m.Type == ack:
		c.answer(m.ID, nil)
	case m.Type == Idle:
		m.File = c.input.take()
		if m.File >= 0 {
			obey(m)
		}
	case m.Type == Connection && c.Takes:
		m.File = c.input.take()
		if m.File >= 0 {
			obey(m)
		}
		_ = c.Send(Message{Type: ack, ID: m.ID}) // If the peer has gone, the next read says so.
	case m.Type == ping: // The proxy uses a Conn for its own end too.
		_ = c.Send(Message{Type: ack, ID: m.ID}) // If the peer has gone, the next read says so.
	default:
		obey(m)
	}
}

// Close ends Serve.
func (c *Conn) Close() { c.socket.Close() }

// Finish ends Serve once it has read what the child has sent.
func (c *Conn) Finish() { _ = c.socket.CloseRead() }

// Refuse tells the child that a message of its own was not delivered.
// If instances is not nil, only the instances with those indexes have missed the message.
func (c *Conn) Refuse(why string, instances []int) {
	line, _ := json.Marshal(struct { // Text and numbers always encode.
		Type      string `json:"type"`
		Error     string `json:"error"`
		Instances []int  `json:"instances,omitempty"`
	}{"undelivered", why, instances})
	_ = c.Post(append(line, '\n')) // A child that does not read cannot be told.
}

// Ping waits until the child's event loop has turned.
func (c *Conn) Ping() error { return c.ask(Message{Type: ping}) }

// Take waits until the child has a copy of conn, as if accepted from the listener with that inode.
func (c *Conn) Take(listener uint64, conn int) error {
	copied, err := fds.Dup(conn)
	if err != nil {
		return err
	}
	return c.ask(Message{Type: Connection, Socket: listener}, copied)
}

func (c *Conn) ask(m Message, files ...int) error {
	answered := make(chan error, 1)
	c.mu.Lock()
	c.lastID++
	m.ID = c.lastID
	c.waiting[m.ID] = answered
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

// AwaitHeard reports whether each child has handled all that it was sent, or has hung up, before ctx ends.
// All that a child had sent before its answer has then been handled too.
func AwaitHeard(ctx context.Context, conns []*Conn) bool {
	heard := make(chan error, len(conns))
	for _, conn := range conns {
		go func() { heard <- conn.Ping() }()
	}
	for range conns {
		select {
		case <-heard:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
