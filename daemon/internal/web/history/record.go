package history

import (
	"context"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor"
)

// settling is the least time before a sample. Instances report once a second, and a new daemon has heard nothing.
const settling = 3 * time.Second

// Record samples the apps and marks their deploys and crashes. What it returns ends that, and waits for the end.
func (h *History) Record(apps *supervisor.Supervisor) (stop func()) {
	ctx, cancel := context.WithCancel(apps.Ended)
	first := settling
	if len(h.apps) == 0 { // There is no line to put a dip in.
		first = 0
	}
	var running sync.WaitGroup
	running.Go(func() {
		_ = apps.Events(ctx, nil, func(events []ipc.Event) error { // Only a target can be refused.
			h.mark(events)
			return nil
		})
	})
	running.Go(func() {
		for wait := first; ; {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
			now, step := time.Now(), Hour.Step()
			h.sample(now, apps.Overview())
			wait = min(max(time.Until(now.Truncate(step).Add(step)), settling), step) // so that each step has one
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
