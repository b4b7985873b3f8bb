package http1

import (
	"sync"
	"time"
)

// watchDelay spares most requests a goroutine and a system call.
const watchDelay = 20 * time.Millisecond

// watch notices the end of the client's side, while a request that has been read waits for its answer.
type watch struct {
	mu    sync.Mutex
	timer *time.Timer
	of    *conn         // nil unless it is wanted
	ended chan struct{} // nil until it reads
}

func (w *watch) soon(c *conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.of = c; w.timer == nil {
		w.timer = time.AfterFunc(watchDelay, w.run)
	} else {
		w.timer.Reset(watchDelay)
	}
}

func (w *watch) run() {
	w.mu.Lock()
	c := w.of
	if c == nil || w.ended != nil {
		w.mu.Unlock()
		return
	}
	w.ended = make(chan struct{})
	defer close(w.ended)
	_ = c.stream.SetReadDeadline(time.Time{}) // The read fails if this does.
	w.mu.Unlock()
	_, _ = c.in.Peek(1) // A read that fails ends the context.
}

// stop returns when it has let go of the connection.
func (w *watch) stop(c *conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.of != nil {
		w.timer.Stop()
	}
	if w.ended != nil {
		c.allowReads(0)
		<-w.ended
	}
	w.of, w.ended = nil, nil
}
