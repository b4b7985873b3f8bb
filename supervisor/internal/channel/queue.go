package channel

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/fds"
)

const (
	// longestQueue is in bytes. gpm's own messages may take as much again,
	// so that a flood of the app's messages cannot keep out the order to drain.
	longestQueue = 8 << 20
	lineCost     = 64       // what a queued line takes beside its bytes
	fileCost     = 64 << 10 // bounds the descriptors that wait
)

// ErrFull means that a line was not queued.
var ErrFull = errors.New("it does not read its messages, and its queue is full")

type outgoing struct {
	line  []byte
	files []int
}

func (o outgoing) cost() int { return len(o.line) + lineCost + len(o.files)*fileCost }

// Send queues a message of gpm's own, and takes over the descriptors that go with it.
func (c *Conn) Send(m Message, files ...int) error {
	line, _ := json.Marshal(m) // A Message holds nothing that does not encode.
	return c.enqueue(outgoing{append(line, '\n'), files}, 2*longestQueue)
}

// Post queues a line of the app's, with its newline. The line must not change afterwards.
func (c *Conn) Post(line []byte) error { return c.enqueue(outgoing{line: line}, longestQueue) }

// PostLatest queues a line that supersedes every earlier line given to PostLatest.
// The latest line is never lost to a full queue.
func (c *Conn) PostLatest(line []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest != nil || errors.Is(c.add(outgoing{line: line}, longestQueue), ErrFull) {
		c.latest = line
	}
}

func (c *Conn) enqueue(o outgoing, limit int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.add(o, limit)
}

func (c *Conn) add(o outgoing, limit int) (err error) {
	if c.closed {
		err = errClosed
	} else if c.queued+o.cost() > limit {
		err = ErrFull
	}
	if err != nil {
		fds.Close(o.files...)
		return err
	}
	if c.queued == 0 {
		go c.write()
	}
	c.queue = append(c.queue, o)
	c.queued += o.cost()
	return nil
}

// takeBatch empties the queue. The last batch, which cost written, has been sent by now.
func (c *Conn) takeBatch(written int) []outgoing {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch := c.queue
	if c.latest != nil {
		latest := outgoing{line: c.latest}
		batch = append(batch, latest)
		c.queued += latest.cost()
	}
	c.queue = nil
	c.latest = nil
	c.queued -= written
	return batch
}

// write sends the queued lines, and returns when the queue is empty.
func (c *Conn) write() {
	for written := 0; ; {
		batch := c.takeBatch(written)
		if len(batch) == 0 {
			return
		}
		var lines net.Buffers
		var err error
		written = 0
		for _, o := range batch {
			written += o.cost()
			if len(o.files) == 0 {
				lines = append(lines, o.line)
				continue
			}
			if _, err = lines.WriteTo(c.socket); err == nil {
				err = fds.Send(c.socket, o.line, o.files...)
			}
			fds.Close(o.files...)
		}
		// After a failure Serve still reads what the child said last, and then ends.
		if _, last := lines.WriteTo(c.socket); err != nil || last != nil {
			_ = c.socket.CloseWrite()
		}
	}
}

// AwaitRead returns when the child has read all that was queued.
func (c *Conn) AwaitRead(ctx context.Context) error {
	raw, err := c.socket.SyscallConn()
	for pause := time.Millisecond; err == nil; pause = min(pause*3/2, 50*time.Millisecond) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
		c.mu.Lock()
		unread := c.queued
		c.mu.Unlock()
		err = raw.Control(func(fd uintptr) {
			// macOS does not report unread bytes, so there a written line counts as read.
			buffered, _ := unix.IoctlGetInt(int(fd), unix.TIOCOUTQ)
			unread += buffered
		})
		if unread == 0 {
			return nil
		}
	}
	return errClosed
}

// linger gives the last lines a moment to be read before the connection ends.
func (c *Conn) linger() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = c.AwaitRead(ctx)
}
