package hop

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// uploadGrace lets a body that has already arrived catch up with an answer that did not wait for it.
const uploadGrace = 10 * time.Millisecond

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Header is that of the answer, for the caller to add to before Relay.
func (c *Call) Header() http.Header {
	header := c.w.Header()
	copyEndToEnd(header, c.response.Header)
	return header
}

// Tunnels reports whether the connection carries another protocol after the answer's head.
func (c *Call) Tunnels() bool {
	status := c.response.StatusCode
	switches := status == http.StatusSwitchingProtocols || c.r.Method == http.MethodConnect && status/100 == 2
	return switches && c.link != nil && c.r.ProtoMajor == 1
}

// Relay passes the answer on as it comes. It fails only if the server's side breaks off.
func (c *Call) Relay() error {
	if c.Tunnels() {
		return c.tunnel()
	}
	if c.link != nil && c.upgrades && !c.hasBody() {
		c.watch()
	}
	c.writeHeader()
	flusher, _ := c.w.(http.Flusher)
	if c.link != nil {
		c.link.expectBody(flusher)
	}
	buffer, _ := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	for !c.whole {
		// A gRPC error is a head that ends its stream, so an empty body must not be flushed.
		if c.link == nil && c.response.ContentLength != 0 {
			flusher.Flush()
		}
		n, err := c.response.Body.Read(buffer[:])
		c.relayed += int64(n)
		if _, gone := c.w.Write(buffer[:n]); gone != nil {
			return nil //nolint:nilerr // A client that has gone is no fault.
		}
		if c.whole = errors.Is(err, io.EOF); err != nil && !c.whole {
			flusher.Flush()
			return err
		}
	}
	for name, values := range c.response.Trailer {
		c.w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

func (c *Call) writeHeader() {
	header := c.w.Header()
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http would guess one
	}
	if c.response.TransferEncoding != nil && c.r.ProtoMajor == 1 { // Trailers may follow unannounced.
		header["Transfer-Encoding"] = c.response.TransferEncoding
	}
	if c.upload != nil && c.isSending() {
		c.upload.endsWithin(uploadGrace)
	}
	// The rest may never be read, and the client must know before it sends another request.
	if c.isSending() && c.r.ProtoMajor == 1 {
		header.Set("Connection", "close")
	}
	if len(c.response.Trailer) > 0 {
		header["Trailer"] = slices.Sorted(maps.Keys(c.response.Trailer))
	}
	c.w.WriteHeader(c.response.StatusCode)
	delete(header, "Trailer")
	for name := range c.response.Trailer { // net/http would repeat a header of that name.
		delete(header, name)
	}
}

// endAnswer lets the client see that the answer is whole, if it can, while the handler goes on.
func (c *Call) endAnswer() bool {
	_ = http.NewResponseController(c.w).Flush() // The upload ends if the client has gone.
	if c.response.ContentLength >= 0 || c.response.Body == http.NoBody {
		return true
	} else if c.r.ProtoMajor > 1 || !c.isSending() {
		return false
	}
	conn := connOf(c.r)
	if c.r.ProtoAtLeast(1, 1) {
		out := bufio.NewWriter(conn)
		writeTrailer(out, c.response.Trailer)
		_ = out.Flush()
	}
	return conn.CloseWrite() == nil // So net/http cannot end it again.
}
