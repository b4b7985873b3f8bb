package http1

import (
	"sync"
	"time"
)

// watchDelay spares most requests a goroutine and a system call.
const watchDelay = 20 * time.Millisecond

// watch notices that the client hangs up while a request that has been read waits for its answer.
type watch struct {
	mu    sync.Mutex
	timer *time.Timer
	of    *conn         // nil unless a watch is wanted
	ended chan struct{} // nil until the watch reads
}

func (w *watch) soon(c *conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.of = c
	if w.timer == nil {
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

// stop returns once the watch no longer reads the connection.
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
	w.of = nil
	w.ended = nil
}
