package history

import (
	"context"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor"
)

// settling is the least wait before a sample. Instances report once a second, so a new daemon has no figures yet.
const settling = 3 * time.Second

// Record samples the apps and marks their deploys and crashes, until stop is called. stop waits for the recording to
// end.
func (h *History) Record(apps *supervisor.Supervisor) (stop func()) {
	ctx, cancel := context.WithCancel(apps.Ended)
	first := settling
	if len(h.apps) == 0 { // With no history, an early empty sample cannot put a dip in a chart.
		first = 0
	}
	var running sync.WaitGroup
	running.Go(func() {
		_ = apps.Events(ctx, nil, func(events []ipc.Event) error { // Events fails only for an unknown target.
			h.mark(events)
			return nil
		})
	})
	running.Go(func() {
		wait := first
		for {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
			now := time.Now()
			step := Hour.Step()
			h.sample(now, apps.Overview())
			wait = min(max(time.Until(now.Truncate(step).Add(step)), settling), step) // one sample in each step
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
