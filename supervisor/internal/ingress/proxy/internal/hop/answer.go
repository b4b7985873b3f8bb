package hop

import (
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

// Header returns the answer's header. The caller may add fields before Relay.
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
	if c.link != nil {
		c.link.expectBody(c.w)
	}
	buffer, _ := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	for !c.whole {
		// A gRPC error is a head that ends its stream, so an empty body must not be flushed.
		if c.link == nil && c.response.ContentLength != 0 {
			c.w.Flush()
		}
		n, err := c.response.Body.Read(buffer[:])
		c.relayed += int64(n)
		if _, gone := c.w.Write(buffer[:n]); gone != nil {
			return nil //nolint:nilerr // A client that has gone is no fault.
		}
		c.whole = errors.Is(err, io.EOF)
		if err != nil && !c.whole {
			c.w.Flush()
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
	if header["Content-Type"] == nil && c.r.ProtoMajor > 1 {
		header["Content-Type"] = nil // Otherwise net/http would guess a type.
	}
	if c.upload != nil && c.isSending() {
		c.upload.endsWithin(uploadGrace)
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

// endAnswer finishes the answer while the handler goes on.
// It reports whether the client can see that the answer is whole.
func (c *Call) endAnswer() bool {
	if c.r.ProtoMajor == 1 {
		c.w.End()
		return true
	}
	c.w.Flush()
	return c.response.ContentLength >= 0 || c.response.Body == http.NoBody
}
