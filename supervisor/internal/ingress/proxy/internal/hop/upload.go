package hop

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"
)

// upload sends a request's body while the answer is read, since a server may answer at any point of the body.
type upload struct {
	read   atomic.Bool // the body has been read to its end; this is set before the last bytes go to the server
	broken atomic.Bool // the client's body was malformed or cut short
	ended  chan struct{}

	client  *http.ResponseController
	mu      sync.Mutex // spans each change of the client's deadline
	aborted bool

	// These are set when the upload has ended.
	sent    bool
	unwatch func() bool
}

func startUpload(l *link, w http.ResponseWriter, r *http.Request) *upload {
	u := &upload{client: http.NewResponseController(w), ended: make(chan struct{})}
	go func() {
		defer close(u.ended)
		u.sent = u.send(l, r) == nil
		if u.broken.Load() {
			l.halfClose()
			time.AfterFunc(time.Second, l.close) // The server has a second to refuse the broken request.
		} else {
			u.unwatch = l.follow(r)
		}
	}()
	return u
}

func (u *upload) send(l *link, r *http.Request) error {
	buffer, _ := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	chunked := r.ContentLength < 0
	body := io.Writer(l.out)
	if chunked {
		body = httputil.NewChunkedWriter(l.out)
	}
	for {
		u.allow(StallTimeout)
		n, err := r.Body.Read(buffer[:])
		last := errors.Is(err, io.EOF)
		u.read.Store(last)
		_, _ = body.Write(buffer[:n]) // Flush has the error.
		if last && chunked {
			maps.DeleteFunc(r.Trailer, isNoTrailer)
			writeTrailer(l.out, r.Trailer)
		}
		if err != nil && !last {
			u.broken.Store(true)
			return errors.Join(err, l.out.Flush())
		}
		if err := l.out.Flush(); err != nil || last {
			return err
		}
	}
}

// allow sets the time for the next read.
func (u *upload) allow(wait time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.aborted {
		u.aborted = wait == 0
		_ = u.client.SetReadDeadline(time.Now().Add(wait)) // The read fails if this does.
	}
}

func (u *upload) abort() { u.allow(0) }

func (u *upload) endsWithin(wait time.Duration) bool {
	select {
	case <-u.ended:
		return true
	default:
	}
	select {
	case <-u.ended:
		return true
	case <-time.After(wait):
		return false
	}
}

// release reports whether the link has carried the whole body, and is still open.
func (u *upload) release() bool {
	return u.read.Load() && u.endsWithin(uploadGrace) && u.sent && u.unwatch()
}
