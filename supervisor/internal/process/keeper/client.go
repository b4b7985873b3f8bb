package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/fds"
	"gpm/supervisor/internal/sockets/handoff"
)

// Client is the daemon's end of the link to the keeper. It is safe for concurrent use.
// A caller still owns the descriptors that it passes in. The keeper gets copies.
//
// If the keeper is killed, the client starts another and repeats the unanswered requests, so no request fails.
type Client struct {
	// KeeperPID is the pid of the keeper that has started this daemon.
	KeeperPID int
	// FailedUpdate says why the last update went back to this binary. It is empty if the update did not.
	FailedUpdate string

	setup Setup

	// sending is held while a request is sent, and while the link is replaced.
	sending sync.Mutex
	link    *link

	mu      sync.Mutex
	seq     uint64
	waiting map[uint64]*pending
	mirror  mirror
	lost    error // set once the keeper is gone and cannot be replaced
}

// pending is a request that has no reply yet.
type pending struct {
	request *message
	// copies are the mirror's descriptors for the entry that the request creates.
	copies  []int
	replies chan *message
}

// Events receives the messages that the keeper sends by itself. No method may wait for the keeper.
type Events interface {
	Exited(key string, exit Exit)
	Called(key string, call handoff.Call)
	ShutdownAsked()
	// KeeperReplaced means that the keeper was killed, and that a new keeper holds every entry.
	// The daemon should exit soon, so that the new keeper starts the next daemon as its own child.
	KeeperReplaced()
}

// Connect takes over the link that the keeper gave the daemon, and lists the keeper's entries.
// The client needs the setup's OwnArg and Control to start another keeper.
func Connect(fd int, setup Setup) (*Client, []Entry, error) {
	c := &Client{KeeperPID: os.Getppid(), setup: setup, waiting: map[uint64]*pending{}, mirror: newMirror()}
	entries, err := c.readList(fd)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list what the keeper holds: %w", err)
	}
	return c, entries, nil
}

func (c *Client) readList(fd int) (entries []Entry, err error) {
	if c.link, err = newLink(fd); err != nil {
		return nil, err
	}
	for {
		m, err := c.link.receive()
		switch {
		case err != nil:
			return nil, err
		case m.lostFiles:
			return nil, syscall.EMFILE
		case m.Op == opListed:
			c.FailedUpdate = m.Text
			return entries, nil
		}
		copies, err := duplicate(m.Files)
		if err != nil {
			return nil, err
		}
		c.mirror.add(m.Entry, copies)
		entries = append(entries, m.Entry)
	}
}

// Serve delivers replies and events. Requests wait until Serve runs.
// It returns only if the keeper has died before Settle has returned. From then on, every request fails.
func (c *Client) Serve(events Events) error {
	for {
		m, err := c.link.receive()
		switch {
		case err == nil:
			c.deliver(m, events)
		case c.mirror.isComplete():
			c.replaceKeeper(err)
			events.KeeperReplaced()
		default:
			return c.failAll(fmt.Errorf("the keeper is gone: %w", err))
		}
	}
}

func (c *Client) deliver(m *message, events Events) {
	if m.Op == opReply {
		c.finish(m)
		return
	}
	c.mu.Lock()
	c.mirror.noteEvent(m)
	c.mu.Unlock()
	switch m.Op {
	case opExit:
		events.Exited(m.Key, *m.Exit)
	case opCall:
		events.Called(m.Key, *m.Call)
	case opQuit:
		events.ShutdownAsked()
	}
}

// finish ends the request that the reply is for.
func (c *Client) finish(reply *message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.waiting[reply.Seq]; p != nil {
		delete(c.waiting, reply.Seq)
		c.mirror.noteReply(p, reply)
		p.replies <- reply
	}
}

func (c *Client) failAll(cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost = cause
	for _, p := range c.waiting {
		fds.Close(p.copies...)
		close(p.replies)
	}
	clear(c.waiting)
	return cause
}

// Put stores a record, which the caller must not change afterwards. The files are stored only if the key is new.
func (c *Client) Put(key string, record []byte, files ...int) error {
	_, err := c.ask(&message{Op: opPut, Entry: Entry{Key: key, Record: record, Files: files}}, files...)
	return err
}

// Spawn starts the command and stores the entry in one step. It fills in the entry's Root and Started.
func (c *Client) Spawn(entry *Entry, command Command) error {
	request := &message{Op: opSpawn, Entry: *entry, Command: &command, Held: len(entry.Files)}
	request.Files = slices.Concat(entry.Files, command.Files)
	request.Root.Tag = proc.NewTag()
	reply, err := c.ask(request, entry.Files...)
	if err == nil {
		entry.Root, entry.Started = reply.Root, reply.Started
	}
	return err
}

// Signal sends a signal to the entry's process. It fails with ESRCH if the process has exited.
func (c *Client) Signal(key string, signal syscall.Signal) error {
	_, err := c.ask(&message{Op: opSignal, Entry: Entry{Key: key}, Signal: signal})
	return err
}

// Answer ends an intercepted system call of the entry's processes. A socket, if given, replaces the caller's socket.
func (c *Client) Answer(key string, call uint64, answer handoff.Answer, socket ...int) error {
	_, err := c.ask(&message{
		Op:     opAnswer,
		Entry:  Entry{Key: key, Files: socket},
		Call:   &handoff.Call{ID: call},
		Answer: answer,
	})
	return err
}

// Delete drops an entry and closes its descriptors. A key with no entry is no error.
func (c *Client) Delete(key string) error {
	if _, err := c.ask(&message{Op: opDelete, Entry: Entry{Key: key}}); !errors.Is(err, syscall.ENOENT) {
		return err
	}
	return nil
}

// Accept takes a connection from a listener that the keeper holds, and stores the connection under key.
func (c *Client) Accept(listener, key string, record []byte) (int, error) {
	reply, err := c.ask(&message{Op: opAccept, Entry: Entry{Key: key, Record: record}, Text: listener})
	if err != nil {
		return -1, err
	}
	if reply.lostFiles {
		return -1, errors.Join(syscall.EMFILE, c.Delete(key))
	}
	return reply.Files[0], nil
}

// Update has the keeper try another binary when this daemon exits.
func (c *Client) Update(binary string) error {
	_, err := c.ask(&message{Op: opUpdate, Text: binary})
	return err
}

// Settle tells the keeper that this daemon has understood every entry, which completes an update.
// It also fetches the rest of what the daemon needs to replace the keeper. It must be the first request.
func (c *Client) Settle() error {
	if _, err := c.ask(&message{Op: opSettle}); err != nil {
		return err
	}
	_, err := c.askForFile(&message{Op: opShare})
	return err
}

// Quit makes the keeper exit when this daemon does.
func (c *Client) Quit() error {
	_, err := c.ask(&message{Op: opQuit})
	return err
}

// ask sends a request and waits for the reply. stored lists the descriptors that the keeper is to hold.
func (c *Client) ask(request *message, stored ...int) (*message, error) {
	copies, err := duplicate(stored)
	if err != nil {
		return nil, err
	}
	p := &pending{request: request, copies: copies, replies: make(chan *message, 1)}
	if err := c.submit(p); err != nil {
		fds.Close(copies...)
		return nil, err
	}
	reply, answered := <-p.replies
	switch {
	case !answered:
		return nil, c.lost
	case reply.Errno != 0:
		return nil, reply.Errno
	}
	return reply, nil
}

func (c *Client) submit(p *pending) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	lost := c.lost
	if lost == nil {
		c.seq++
		p.request.Seq = c.seq
		c.waiting[c.seq] = p
	}
	c.mu.Unlock()
	if lost == nil {
		c.send(p.request)
	}
	return lost
}

// send needs c.sending. If the keeper has died, the request stays pending for the next keeper.
func (c *Client) send(request *message) {
	err := c.link.send(request)
	if err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		c.finish(&message{Op: opReply, Seq: request.Seq, Errno: errnoOf(err)})
	}
}

func errnoOf(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	return cmp.Or(errno, syscall.EIO)
}
