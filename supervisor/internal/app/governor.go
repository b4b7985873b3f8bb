package app

import (
	"time"

	"gpm/supervisor/internal/instance"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout/autoscale"
)

// governor brings the load to the scheduler, for as long as that is curious. A sleeping app has no timer.
type governor struct {
	gauge   *instance.Gauge
	reading bool
	next    time.Time
}

// govern ends each pass. All apps read at the same moments, and so share a scan.
func (a *App) govern() {
	g, now := &a.governor, a.state.Clock.Now
	needs, curious := a.scheduler.WantsLoad()
	if !curious {
		g.gauge = nil
		return
	}
	var serving []*instance.Instance
	for _, s := range a.state.Slots.Where((*model.Slot).Serves) {
		serving = append(serving, a.instances[a.state.Carrier(s)])
	}
	if !g.gauge.Covers(serving) {
		g.gauge, g.next = instance.NewGauge(serving), now
	}
	if g.reading || !a.state.Clock.Reached(g.next) {
		return
	}
	g.reading, g.next = true, now.Add(now.Round(autoscale.Interval).Add(autoscale.Interval).Sub(now))
	go func(gauge *instance.Gauge) {
		load, known := gauge.Read(needs)
		a.actor.Post(func() {
			if g.reading = false; known && gauge == g.gauge {
				a.scheduler.TakeLoad(load)
			}
		})
	}(g.gauge)
}

// requestWake has a sleeping app start an instance. It is for any goroutine.
func (a *App) requestWake(reason string) { a.actor.Post(func() { a.state.Wake(reason) }) }
