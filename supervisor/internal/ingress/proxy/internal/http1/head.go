package http1

import (
	"bytes"
	"errors"
	"net/http"
)

const (
	// UsualHead is the size that any number of heads may have at once.
	UsualHead = 64 << 10
	// Only mostLargeHeads may be larger, up to longestHead.
	longestHead, mostLargeHeads = 1 << 20, 8
)

var errHeadTooLong = errors.New("the request's head is too long")

// head is a request's head as it came, since net/http removes some fields without a word.
type head struct {
	text    []byte
	open    bool // the parser is reading it
	timed   bool
	large   bool
	failure error // of a read
}

func (h *head) begin(c *conn) {
	buffered, _ := c.in.Peek(c.in.Buffered())
	*h = head{text: append(h.text[:0], buffered...), open: true}
}

func (h *head) end(c *conn) {
	h.text, h.open = h.text[:len(h.text)-c.in.Buffered()], false
}

// read is only for a head that did not come in one piece.
func (h *head) read(c *conn, p []byte) (n int, _ error) {
	if !h.timed {
		h.timed = true
		c.allowHead()
	}
	if len(h.text) >= UsualHead && !h.large {
		if h.large = true; c.server.largeHeads.Add(1) > mostLargeHeads {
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
		h.large, h.text = false, nil
		s.largeHeads.Add(-1)
	}
}

// has takes a field's name with its colon.
func (h *head) has(field string) bool {
	for line := range bytes.Lines(h.text) {
		if len(line) >= len(field) && bytes.EqualFold(line[:len(field)], []byte(field)) {
			return true
		}
	}
	return false
}

// isAmbiguous finds a request with both framings, or with chunks in HTTP/1.0. That must be its connection's last:
// a proxy in front may disagree about where it ends (RFC 9112, 6.1).
func (h *head) isAmbiguous(r *http.Request) bool {
	if r.ProtoMinor == 0 {
		return h.has("transfer-encoding:")
	}
	return r.ContentLength < 0 && h.has("content-length:")
}
