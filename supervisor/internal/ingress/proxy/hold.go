package proxy

import (
	"context"
	"errors"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/ingress/proxy/internal/hop"
)

const (
	// retryPause is the wait before backends that have all refused are tried again.
	retryPause = 50 * time.Millisecond
	mostHeld   = 10_000
)

var (
	errNoBackend = errors.New("no instance is ready")
	errPaused    = errors.New("the app is paused")
	errCrowded   = errors.New("too many requests are waiting")
)

// acquire waits for a backend that has not refused the exchange. Release must follow.
func (p *pool) acquire(e *exchange) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		left, refusal := p.routing.Hold+e.paused-time.Since(e.began), errNoBackend
		if pause := p.routing.Pause; pause != nil {
			left, refusal = pause.Hold-time.Since(e.began), errPaused
		} else if e.backend = p.choose(e); e.backend != nil {
			e.backend.inFlight++
			p.active++
			return nil
		} else if p.routing.Asleep && p.knocked != p.routing {
			p.knocked = p.routing
			p.tell(channel.Message{Type: channel.Knock})
		}
		switch {
		case left <= 0 || p.closing:
			return refusal
		case p.held == mostHeld:
			return errCrowded
		case len(e.refused) > 0:
			left, e.refused = min(left, retryPause), nil
		}
		if err := p.hold(e, left); err != nil {
			return err
		}
	}
}

// hold lets go of the lock until the routes change, or the client's side ends.
func (p *pool) hold(e *exchange, longest time.Duration) error {
	hungUp := e.request.Context().Done()
	if e.request.Context().Err() != nil && !hop.HasGone(e.request) {
		hungUp = nil
	}
	changed, paused, since := p.changed, p.routing.Pause != nil, time.Now()
	p.held++
	p.mu.Unlock()
	select {
	case <-changed:
	case <-time.After(longest):
	case <-hungUp:
	}
	p.mu.Lock()
	if p.held--; paused {
		e.paused += time.Since(since)
	}
	if hop.HasGone(e.request) {
		return context.Canceled
	}
	return nil
}

func (p *pool) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}
