package http1

import (
	"bytes"
	"errors"
	"net/http"
)

const (
	// UsualHead is the size that any number of heads may have at once.
	UsualHead = 64 << 10
	// Only mostLargeHeads heads at once may be larger, up to longestHead.
	longestHead    = 1 << 20
	mostLargeHeads = 8
)

var errHeadTooLong = errors.New("the request's head is too long")

// head is a request's head as it came, since net/http removes some fields silently.
type head struct {
	text    []byte
	open    bool // the parser is reading the head
	timed   bool
	large   bool
	failure error // of a read
}

func (h *head) begin(c *conn) {
	buffered, _ := c.in.Peek(c.in.Buffered())
	*h = head{text: append(h.text[:0], buffered...), open: true}
}

func (h *head) end(c *conn) {
	h.text = h.text[:len(h.text)-c.in.Buffered()]
	h.open = false
}

// read is only for a head that did not come in one piece.
func (h *head) read(c *conn, p []byte) (n int, _ error) {
	if !h.timed {
		h.timed = true
		c.allowHead()
	}
	if len(h.text) >= UsualHead && !h.large {
		h.large = true
		if c.server.largeHeads.Add(1) > mostLargeHeads {
			h.failure = errHeadTooLong
		}
	} else if len(h.text) >= longestHead {
		h.failure = errHeadTooLong
	}
	if h.failure == nil {
		n, h.failure = c.stream.Read(p)
		h.text = append(h.text, p[:n]...)
	}
	return n, h.failure
}

func (h *head) release(s *Server) {
	if h.large {
		h.large = false
		h.text = nil
		s.largeHeads.Add(-1)
	}
}

// has reports whether the head has a field. The name must include the colon.
func (h *head) has(field string) bool {
	for line := range bytes.Lines(h.text) {
		if len(line) >= len(field) && bytes.EqualFold(line[:len(field)], []byte(field)) {
			return true
		}
	}
	return false
}

// isAmbiguous finds a request with both framings, or with chunks in HTTP/1.0.
// No request may follow on the connection, as another proxy may disagree about where this request ends (RFC 9112, 6.1).
func (h *head) isAmbiguous(r *http.Request) bool {
	if r.ProtoMinor == 0 {
		return h.has("transfer-encoding:")
	}
	return r.ContentLength < 0 && h.has("content-length:")
}
