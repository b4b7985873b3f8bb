package proxy

import (
	"math/rand/v2"
	"time"
)

// farewell is the close frame that a WebSocket gets near the end of a drain.
type farewell struct {
	by    time.Time
	timer *time.Timer
}

// tunnel notes that an exchange has become one. It is no request in flight any more, but keeps its backend busy.
func (p *pool) tunnel(e *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tunnels[e] = true
	p.endRequest()
	p.planFarewell(e)
}

// planFarewell picks a moment in the second half of the time left, so that the clients do not all come back at once.
func (p *pool) planFarewell(e *exchange) {
	for _, by := range []time.Time{p.drainBy, p.routing.Leaving[e.backend.Serial]} {
		if f := &e.farewell; !by.IsZero() && (f.by.IsZero() || by.Before(f.by)) {
			f.stop()
			wait := time.Duration(float64(time.Until(by)) * (0.5 + 0.4*rand.Float64()))
			f.by, f.timer = by, time.AfterFunc(wait, e.call.GoAway)
		}
	}
}

func (f *farewell) stop() {
	if f.timer != nil {
		f.timer.Stop()
	}
}
