package keeper

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"gpm/supervisor/internal/sockets/handoff"
)

// Client is the daemon's end of the link. It is safe for concurrent use.
// The descriptors that it is given stay the caller's; the keeper gets copies.
type Client struct {
	link *link
	// FailedUpdate says why the last update went back to this binary, if it did.
	FailedUpdate string

	mu      sync.Mutex
	seq     uint64
	waiting map[uint64]chan *message
}

// Events receives what the keeper says unasked. No method may wait for the keeper.
type Events interface {
	Exited(key string, exit Exit)
	Called(key string, call handoff.Call)
	ShutdownAsked()
}

// Connect takes over the descriptor that the keeper gave the daemon, and lists what the keeper holds.
func Connect(fd int) (*Client, []Entry, error) {
	link, err := newLink(fd)
	var entries []Entry
	for err == nil {
		var m *message
		switch m, err = link.receive(); {
		case err != nil:
		case m.lostFiles:
			err = syscall.EMFILE
		case m.Op == opListed:
			return &Client{link: link, FailedUpdate: m.Text, waiting: map[uint64]chan *message{}}, entries, nil
		default:
			entries = append(entries, m.Entry)
		}
	}
	return nil, nil, fmt.Errorf("cannot list what the keeper holds: %w", err)
}

// Serve delivers replies and events until the keeper has gone. Requests wait for it.
func (c *Client) Serve(events Events) error {
	for {
		m, err := c.link.receive()
		if err != nil {
			return fmt.Errorf("the keeper is gone: %w", err)
		}
		switch m.Op {
		case opExit:
			events.Exited(m.Key, *m.Exit)
		case opCall:
			events.Called(m.Key, *m.Call)
		case opQuit:
			events.ShutdownAsked()
		default:
			c.mu.Lock()
			c.waiting[m.Seq] <- m
			delete(c.waiting, m.Seq)
			c.mu.Unlock()
		}
	}
}

// Put stores a record. Files count only when the key is new.
func (c *Client) Put(key string, record []byte, files ...int) error {
	_, err := c.ask(&message{Op: opPut, Entry: Entry{Key: key, Record: record, Files: files}})
	return err
}

// Spawn starts the command and stores the entry in one step, and fills in its Root and Started.
func (c *Client) Spawn(entry *Entry, command Command) error {
	request := &message{Op: opSpawn, Entry: *entry, Command: &command, Held: len(entry.Files)}
	request.Files = slices.Concat(entry.Files, command.Files)
	reply, err := c.ask(request)
	if err == nil {
		entry.Root, entry.Started = reply.Root, reply.Started
	}
	return err
}

// Signal sends a signal to the entry's process, or fails with ESRCH if that has exited.
func (c *Client) Signal(key string, signal syscall.Signal) error {
	_, err := c.ask(&message{Op: opSignal, Entry: Entry{Key: key}, Signal: signal})
	return err
}

// Answer ends a call of the entry's processes. A socket, if given, replaces the caller's.
func (c *Client) Answer(key string, call uint64, answer handoff.Answer, socket ...int) error {
	_, err := c.ask(&message{
		Op:     opAnswer,
		Entry:  Entry{Key: key, Files: socket},
		Call:   &handoff.Call{ID: call},
		Answer: answer,
	})
	return err
}

// Delete drops an entry, if there is one, and closes its descriptors.
func (c *Client) Delete(key string) error {
	if _, err := c.ask(&message{Op: opDelete, Entry: Entry{Key: key}}); !errors.Is(err, syscall.ENOENT) {
		return err
	}
	return nil
}

// Accept takes a connection from a listener that the keeper holds, and stores it under key.
func (c *Client) Accept(listener, key string, record []byte) (int, error) {
	reply, err := c.ask(&message{Op: opAccept, Entry: Entry{Key: key, Record: record}, Text: listener})
	if err != nil {
		return -1, err
	} else if reply.lostFiles {
		return -1, errors.Join(syscall.EMFILE, c.Delete(key))
	}
	return reply.Files[0], nil
}

// Update has the keeper try another binary when this daemon exits.
func (c *Client) Update(binary string) error {
	_, err := c.ask(&message{Op: opUpdate, Text: binary})
	return err
}

// Settle says that this daemon has understood all that the keeper holds, which completes an update.
// It must be the first request.
func (c *Client) Settle() error {
	_, err := c.ask(&message{Op: opSettle})
	return err
}

// Quit makes the keeper exit when this daemon does.
func (c *Client) Quit() error {
	_, err := c.ask(&message{Op: opQuit})
	return err
}

func (c *Client) ask(request *message) (*message, error) {
	replies := make(chan *message, 1)
	c.mu.Lock()
	c.seq++
	request.Seq, c.waiting[c.seq] = c.seq, replies
	c.mu.Unlock()
	if err := c.link.send(request); err != nil {
		return nil, fmt.Errorf("cannot reach the keeper: %w", err)
	}
	reply := <-replies
	if reply.Errno != 0 {
		return nil, reply.Errno
	}
	return reply, nil
}
