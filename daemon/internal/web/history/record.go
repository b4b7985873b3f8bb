package history

import (
	"context"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor"
)

// Record samples the apps and marks their deploys and crashes. What it returns ends that, and waits for the end.
func (h *History) Record(apps *supervisor.Supervisor) (stop func()) {
	ctx, cancel := context.WithCancel(apps.Ended)
	var running sync.WaitGroup
	running.Go(func() {
		_ = apps.Events(ctx, nil, func(events []ipc.Event) error { // Only a target can be refused.
			h.mark(events)
			return nil
		})
	})
	running.Go(func() {
		for step := Hour.Step(); ctx.Err() == nil; {
			now := time.Now()
			all, _ := apps.Apps(nil, false)
			h.sample(now, all)
			select {
			case <-time.After(min(time.Until(now.Truncate(step).Add(step)), step)): // so that each step has one
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
