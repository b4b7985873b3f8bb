package app

import (
	"context"
	"slices"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/proc"
)

// A start that takes longer than this holds up no other.
const longestStart = 2 * time.Second

// Throttle bounds how many of a command's apps build or start at once, so that each is ready in about its usual time.
// Nil is no bound.
type Throttle chan struct{}

// ThrottleFor returns one for a command on so many apps.
func ThrottleFor(apps int) Throttle {
	if most := max(2*proc.CPUs(), 4); apps > most {
		return make(Throttle, most)
	}
	return nil
}

// Throttle lets another app start as soon as this one's newcomers have stopped computing, ready or not.
func (h *host) Throttle() error {
	if err := h.enterThrottle(); err != nil || h.throttle == nil {
		return err
	}
	release, began := h.release, time.Now()
	go func() {
		defer release()
		longestPause := 10 * time.Millisecond
		for pause := 100 * time.Microsecond; time.Since(began) < longestStart; pause = min(2*pause, longestPause) {
			if time.Sleep(pause); h.app.View().restsSince(began) {
				return
			}
		}
	}()
	return nil
}

func (v *View) restsSince(t time.Time) bool {
	isNew := func(r row) bool { return r.Started.After(t) }
	computes := func(r row) bool { return r.Status == ipc.Launching && (r.PID == 0 || proc.Busy(r.PID)) }
	return slices.ContainsFunc(v.rows, isNew) && !slices.ContainsFunc(v.rows, computes)
}

func (h *host) enterThrottle() error {
	if h.throttle == nil {
		return nil
	}
	h.leaveThrottle() // It must not wait while it has a place.
	return h.aside(func(ctx context.Context) error {
		select {
		case h.throttle <- struct{}{}:
			h.release = sync.OnceFunc(func() { <-h.throttle })
		case <-ctx.Done():
		}
		return nil
	})
}

func (h *host) leaveThrottle() {
	if h.release != nil {
		h.release()
	}
}
