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

// These methods of a machine let a reload judge its newcomers.

func (m *machine) Observe(j *judge.Judge, revision int) {
	meter := m.app.requests
	if j == nil {
		meter.Observe(nil)
		return
	}
	before := meter.Observe(func(of int, report *requests.Report) {
		side := judge.Old
		if of == revision {
			side = judge.New
		}
		j.Add(time.Now(), side, report)
		if j.Fault() != judge.None || j.Suspects() {
			m.app.Wake()
		}
	})
	j.Recall(&before)
}

func (m *machine) Tally(processes model.Processes, timeout time.Duration) (allHeard bool, _ error) {
	instances := m.spawned(processes)
	var silent atomic.Bool
	err := m.aside(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		var all sync.WaitGroup
		for _, i := range instances {
			all.Go(func() {
				if !i.Tally(ctx) {
					silent.Store(true)
				}
			})
		}
		m.app.balancer.Tally(ctx)
		all.Wait()
		return nil
	})
	return !silent.Load(), err
}

func (m *machine) Check(p *model.Process, line string) (output []string, _ error) {
	i := m.app.instances[p]
	err := m.aside(func(ctx context.Context) (err error) {
		output, err = i.Check(ctx, line)
		return err
	})
	return output, err
}

func (m *machine) LastLines(p *model.Process) (output []string) {
	for _, i := range m.spawned(model.Processes{p}) {
		// Read runs the work to its end even if the task is cancelled, so the error does not matter.
		_ = m.Read(func() error {
			output = i.LastLines()
			return nil
		})
	}
	return output
}
