package app

import (
	"time"

	"gpm/supervisor/internal/instance"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout/autoscale"
)

// loadReader measures the app's load for as long as the scheduler wants the load. A sleeping app needs no timer.
type loadReader struct {
	gauge   *instance.Gauge
	reading bool
	next    time.Time
}

// readLoad begins a measurement if one is due. It runs at the end of each pass.
// All apps measure at the same moments, so that they can share one scan of the processes.
func (a *App) readLoad() {
	reader := &a.loadReader
	now := a.state.Clock.Now
	needs, wanted := a.scheduler.WantsLoad()
	if !wanted {
		reader.gauge = nil
		return
	}
	var serving []*instance.Instance
	for _, s := range a.state.Slots.Where((*model.Slot).Serves) {
		serving = append(serving, a.instances[a.state.Carrier(s)])
	}
	if !reader.gauge.Covers(serving) {
		reader.gauge = instance.NewGauge(serving)
		reader.next = now
	}
	if reader.reading || !a.state.Clock.Reached(reader.next) {
		return
	}
	reader.reading = true
	// Rounding drops the monotonic clock, so the distance to the next full interval is added to now instead.
	untilNext := now.Round(autoscale.Interval).Add(autoscale.Interval).Sub(now)
	reader.next = now.Add(untilNext)
	go func(gauge *instance.Gauge) {
		load, known := gauge.Read(needs)
		a.actor.Post(func() {
			reader.reading = false
			if known && gauge == reader.gauge {
				a.scheduler.TakeLoad(load)
			}
		})
	}(reader.gauge)
}

// requestWake makes a sleeping app start an instance. Any goroutine may call it.
func (a *App) requestWake(reason string) { a.actor.Post(func() { a.state.Wake(reason) }) }
