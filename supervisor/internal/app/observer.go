package app

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout/judge"
)

// These make a host a [rollout.Observer].

func (h *host) Observe(j *judge.Judge, revision int) {
	meter := h.app.requests
	if j == nil {
		meter.Observe(nil)
		return
	}
	before := meter.Observe(func(of int, report *requests.Report) {
		side := judge.Old
		if of == revision {
			side = judge.New
		}
		if j.Add(time.Now(), side, report); j.Fault() != judge.None || j.Suspects() {
			h.app.Wake()
		}
	})
	j.Recall(&before)
}

func (h *host) Tally(processes model.Processes, patience time.Duration) (allHeard bool, _ error) {
	instances := h.spawned(processes)
	var silent atomic.Bool
	err := h.aside(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var all sync.WaitGroup
		for _, i := range instances {
			all.Go(func() { silent.CompareAndSwap(false, !i.Tally(ctx)) })
		}
		h.app.balancer.Tally(ctx)
		all.Wait()
		return nil
	})
	return !silent.Load(), err
}

func (h *host) Check(p *model.Process, line string) (output []string, _ error) {
	i := h.app.instances[p]
	err := h.aside(func(ctx context.Context) (err error) {
		output, err = i.Check(ctx, line)
		return err
	})
	return output, err
}

func (h *host) LastLines(p *model.Process) (output []string) {
	for _, i := range h.spawned(model.Processes{p}) {
		_ = h.Read(func() error { // Cancelled or not, it has them.
			output = i.LastLines()
			return nil
		})
	}
	return output
}
