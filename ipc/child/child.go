// Package child is the channel to gpm, for a Go program that runs under it.
//
//	channel, err := child.Open()
//	...
//	for message := range channel.Messages() {
//		switch message.Type {
//		case child.Config:
//			json.Unmarshal(message.Data, &settings)
//		case child.Call:
//			channel.Reply(message, result, nil)
//		}
//	}
//
// It connects again by itself when one daemon takes over from another.
package child

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"os"
	"sync"
	"time"
)

// The types of the messages that gpm makes. One from `gpm send` has any type, or none.
const (
	Config      = "config"
	Call        = "call"
	Broadcast   = "broadcast"
	Undelivered = "undelivered" // something that this process has sent did not arrive
	Shutdown    = "shutdown"    // in place of kill_signal, under shutdown_with_message
)

const (
	longestMessage = 1 << 20
	redialPause    = 20 * time.Millisecond
)

var (
	// ErrNoChannel means that the program does not run under gpm.
	ErrNoChannel = errors.New("GPM_CHANNEL is not set; start this program with gpm")
	// ErrTooLong means that a message was not sent, as it is over 1 MiB.
	ErrTooLong = errors.New("the message is over 1 MiB; pass large data in a file")
)

// Message is what gpm has delivered.
type Message struct {
	Type    string          `json:"type"`
	ID      int64           `json:"id"`      // of a call
	Version int             `json:"version"` // of a config
	Data    json.RawMessage `json:"data"`
	Error   string          `json:"error"` // why something was undelivered
	// Raw is the whole value.
	Raw json.RawMessage `json:"-"`
}

// Channel is safe for concurrent use.
type Channel struct {
	path string

	mu                        sync.Mutex
	conn                      net.Conn
	ready, subscribed, closed bool
}

// Open connects to gpm.
func Open() (*Channel, error) {
	c := &Channel{path: os.Getenv("GPM_CHANNEL")}
	if c.path == "" {
		return nil, ErrNoChannel
	}
	if _, err := c.connection(nil); err != nil {
		return nil, err
	}
	return c, nil
}

// connection returns the current connection.
// If that is the broken one, it dials again, and repeats the subscription and the ready message for the new daemon.
func (c *Channel) connection(broken net.Conn) (_ net.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	if c.conn != broken {
		return c.conn, nil
	}
	conn, err := net.Dial("unix", c.path)
	if err != nil {
		return nil, fmt.Errorf("cannot reach gpm: %w", err)
	}
	c.conn = conn
	if broken != nil {
		broken.Close()
	}
	if c.subscribed { // If one of these writes fails, the next use of the connection fails too.
		_, _ = conn.Write([]byte(`{"type":"gpm:subscribe"}` + "\n"))
	}
	if c.ready {
		_, _ = conn.Write([]byte(`"ready"` + "\n"))
	}
	return conn, nil
}

// Send sends any value, which `gpm events` shows.
func (c *Channel) Send(value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	if line.Len() > longestMessage+1 {
		return ErrTooLong
	}
	conn, err := c.connection(nil)
	if err != nil {
		return err
	}
	if _, err = conn.Write(line.Bytes()); err != nil {
		if conn, err = c.connection(conn); err == nil {
			_, err = conn.Write(line.Bytes())
		}
	}
	return err
}

// Ready says that the program is ready, which wait_ready asks for.
func (c *Channel) Ready() error {
	c.set(&c.ready)
	return c.Send("ready")
}

// Broadcast sends data to the app's other instances.
func (c *Channel) Broadcast(data any) error {
	return c.Send(map[string]any{"type": Broadcast, "data": data})
}

// Reply answers a call with data, or with failure if that is not nil. Data that cannot be sent fails the call.
func (c *Channel) Reply(call Message, data any, failure error) (err error) {
	if failure == nil {
		failure = c.Send(map[string]any{"type": "reply", "id": call.ID, "data": data})
		if failure == nil {
			return nil
		}
		err = failure
	}
	return errors.Join(err, c.Send(map[string]any{"type": "reply", "id": call.ID, "error": failure.Error()}))
}

// Messages yields the current config, if there is one, and then all that is sent to this
// instance, until the channel is closed or gpm has gone. Range over it once.
func (c *Channel) Messages() iter.Seq[Message] {
	return func(yield func(Message) bool) {
		c.set(&c.subscribed)
		if c.Send(map[string]string{"type": "gpm:subscribe"}) != nil {
			return
		}
		version := 0
		for conn, err := c.connection(nil); err == nil; conn, err = c.connection(conn) {
			for lines := bufio.NewReader(conn); ; {
				line, err := lines.ReadBytes('\n')
				if err != nil {
					break
				}
				message := parse(line[:len(line)-1])
				if message.Type == Config && message.Version > 0 {
					if message.Version == version { // A new daemon sends the current config again.
						continue
					}
					version = message.Version
				}
				if !yield(message) {
					return
				}
			}
			time.Sleep(redialPause)
		}
	}
}

func parse(line []byte) (message Message) {
	_ = json.Unmarshal(line, &message) // A value of another shape is in Raw alone.
	message.Raw = line
	if string(line) == `"shutdown"` {
		message.Type = Shutdown
	}
	return message
}

func (c *Channel) set(flag *bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*flag = true
}

// Close closes the connection, which ends Messages.
func (c *Channel) Close() error {
	c.set(&c.closed)
	return c.conn.Close()
}
