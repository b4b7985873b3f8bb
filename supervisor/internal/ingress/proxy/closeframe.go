package proxy

import (
	"math/rand/v2"
	"time"
)

// closeFrame is the timer for the close frame that a WebSocket gets near the end of a drain.
type closeFrame struct {
	by    time.Time
	timer *time.Timer
}

// tunnel notes that an exchange has become a tunnel. A tunnel is no request in flight, but keeps its backend busy.
func (p *pool) tunnel(e *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tunnels[e] = true
	p.endRequest()
	p.planCloseFrame(e)
}

// planCloseFrame picks a moment in the second half of the time left, so that the clients do not all come back at once.
func (p *pool) planCloseFrame(e *exchange) {
	for _, by := range []time.Time{p.drainBy, p.routing.Leaving[e.backend.Serial]} {
		if f := &e.closeFrame; !by.IsZero() && (f.by.IsZero() || by.Before(f.by)) {
			f.stop()
			wait := time.Duration(float64(time.Until(by)) * (0.5 + 0.4*rand.Float64()))
			f.by = by
			f.timer = time.AfterFunc(wait, e.call.GoAway)
		}
	}
}

func (f *closeFrame) stop() {
	if f.timer != nil {
		f.timer.Stop()
	}
}
