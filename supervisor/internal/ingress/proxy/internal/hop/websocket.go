package hop

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"
)

// goingAway is a server's close frame with the code 1001 (RFC 6455, 7.4.1).
var goingAway = []byte{0x88, 2, 1001 >> 8, 1001 & 0xff}

// closeTimeout is how long a client has to answer the close frame.
const closeTimeout = 2 * time.Second

// GoAway asks the client of a WebSocket to close, as soon as the server is between two frames.
// It may be called from any goroutine, and does nothing for a call that is no WebSocket.
func (c *Call) GoAway() {
	c.frames.asked.Store(true)
	c.frames.mu.Lock()
	defer c.frames.mu.Unlock()
	c.frames.closeIfAsked()
}

// frames passes on what a WebSocket's server sends, and follows where each frame ends.
type frames struct {
	stream
	asked atomic.Bool

	mu      sync.Mutex
	head    []byte // of the next frame, so far
	payload uint64 // the bytes that this frame still has
	closed  bool
}

func (f *frames) to(client stream) *frames {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stream = client
	f.closeIfAsked()
	return f
}

// Write discards what comes after the close frame.
func (f *frames) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for rest := p; len(rest) > 0 && !f.closed; {
		n := f.advance(rest)
		for n < len(rest) && !f.asked.Load() {
			n += f.advance(rest[n:])
		}
		if _, err := f.stream.Write(rest[:n]); err != nil {
			return 0, err
		}
		rest = rest[n:]
		f.closeIfAsked()
	}
	return len(p), nil
}

// advance takes bytes up to the end of a frame, and returns their number.
func (f *frames) advance(p []byte) (n int) {
	for f.payload == 0 && n < len(p) {
		f.head = append(f.head, p[n])
		n++
		if length, whole := payloadLength(f.head); whole {
			f.head = f.head[:0]
			f.payload = length
			break
		}
	}
	taken := min(f.payload, uint64(len(p)-n))
	f.payload -= taken
	return n + int(taken)
}

// payloadLength reads the head of a frame from a server. Such a frame has no mask.
func payloadLength(head []byte) (length uint64, whole bool) {
	if len(head) < 2 {
		return 0, false
	}
	switch short := head[1] & 0x7f; {
	case short < 126:
		return uint64(short), true
	case short == 126 && len(head) == 4:
		return uint64(binary.BigEndian.Uint16(head[2:])), true
	case len(head) == 10:
		return binary.BigEndian.Uint64(head[2:]), true
	}
	return 0, false
}

func (f *frames) closeIfAsked() {
	if f.stream != nil && f.asked.Load() && !f.closed && f.payload == 0 && len(f.head) == 0 {
		f.closed = true
		_, _ = f.stream.Write(goingAway) // The read fails if this does.
		_ = f.SetReadDeadline(time.Now().Add(closeTimeout))
	}
}
