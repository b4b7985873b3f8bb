package proxy

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/proxy/internal/hop"
)

// retryPause is the wait before backends that have all refused are tried again.
const retryPause = 50 * time.Millisecond

var errNoBackend = errors.New("no instance is ready")

type backend struct {
	channel.Backend
	label string // in the cookie; it is the index, so it outlasts a reload
	host  hop.Host

	// These are under the pool's lock.
	inFlight int
	canary   bool
}

// pool is the backends, and the requests that each has in flight.
type pool struct {
	tell  func(channel.Message)
	tally *tally

	mu       sync.Mutex
	version  int
	routing  *channel.Routing
	current  []*backend
	former   []*backend    // each still has a request
	changed  chan struct{} // closed at each change
	rotation int
	closing  bool
}

func newPool(tell func(channel.Message)) *pool {
	return &pool{tell: tell, tally: &tally{tell: tell}, routing: new(channel.Routing), changed: make(chan struct{})}
}

func (p *pool) route(version int, routing *channel.Routing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := map[channel.Backend]*backend{}
	for _, b := range slices.Concat(p.current, p.former) {
		known[b.Backend] = b
	}
	p.version, p.routing, p.current, p.former = version, routing, nil, nil
	for _, wanted := range routing.Backends {
		b := known[wanted]
		if delete(known, wanted); b == nil {
			b = &backend{Backend: wanted, label: strconv.Itoa(wanted.Index), host: hop.Host{Address: wanted.Address}}
		}
		b.canary = slices.Contains(routing.Canary, b.Serial)
		p.current = append(p.current, b)
	}
	for _, b := range known {
		p.former = append(p.former, b)
	}
	p.report()
	p.wake()
}

// report lets go of the former backends that have finished, and names the rest to the daemon.
func (p *pool) report() {
	p.tally.flush() // A backend that is let go is soon forgotten.
	routed := channel.Message{Type: channel.Routed, Version: p.version}
	p.former = slices.DeleteFunc(p.former, func(b *backend) bool {
		if b.inFlight == 0 {
			b.host.CloseIdle()
		} else {
			routed.Busy = append(routed.Busy, b.Serial)
		}
		return b.inFlight == 0
	})
	p.tell(routed)
}

func (p *pool) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// stopHolding is for a proxy to which no backend will come.
func (p *pool) stopHolding() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closing = true
	p.wake()
}

func (p *pool) settings() *channel.Routing {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.routing
}

// acquire waits for a backend that has not refused the exchange. Release must follow.
// A client's EOF does not end the wait, since it may be a half-close.
func (p *pool) acquire(e *exchange) error {
	for {
		p.mu.Lock()
		chosen, changed, left := p.choose(e), p.changed, p.routing.Hold-time.Since(e.began)
		if chosen != nil {
			chosen.inFlight++
		} else if p.closing {
			left = 0
		}
		if p.mu.Unlock(); chosen != nil {
			e.backend = chosen
			return nil
		} else if left <= 0 {
			return errNoBackend
		}
		if len(e.refused) > 0 {
			left, e.refused = min(left, retryPause), nil
		}
		select {
		case <-changed:
		case <-time.After(left):
		}
	}
}

// choose takes the side that the exchange has drawn, unless nobody is left there.
func (p *pool) choose(e *exchange) *backend {
	p.rotation++
	canary := e.lot < p.routing.Percent && !e.repeated
	chosen := p.chooseAmong(e, canary)
	if chosen == nil {
		chosen = p.chooseAmong(e, !canary)
	}
	if chosen != nil {
		e.onCanary, e.drawn = chosen.canary, p.routing.Percent > 0 && p.routing.Percent < 100 && !e.repeated
	}
	return chosen
}

// chooseAmong takes the client's own instance, or else the least busy, of equals each in rotation.
func (p *pool) chooseAmong(e *exchange, canary bool) (least *backend) {
	for i := range p.current {
		switch b := p.current[(p.rotation+i)%len(p.current)]; {
		case b.canary != canary || slices.Contains(e.refused, b):
		case b.label == e.label:
			return b
		case least == nil || b.inFlight < least.inFlight:
			least = b
		}
	}
	return least
}

// hasFallback reports whether the old revision can answer in the canary's place.
func (p *pool) hasFallback() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.current, func(b *backend) bool { return !b.canary })
}

func (p *pool) release(e *exchange) {
	b := e.backend
	if e.backend = nil; b == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.inFlight--; b.inFlight == 0 && slices.Contains(p.former, b) {
		p.report()
	}
}
