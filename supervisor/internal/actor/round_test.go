package actor

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestARunSeesAllThatCameBeforeTheCall(t *testing.T) {
	const callers = 200
	var shared Shared[int64]
	var written, runs atomic.Int64
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			own := written.Add(1)
			seen, _ := shared.Do(func() (int64, error) {
				runs.Add(1)
				seen := written.Load()
				for written.Load() < callers {
					runtime.Gosched()
				}
				return seen, nil
			})
			if seen < own {
				t.Errorf("write %d got a run that had seen %d", own, seen)
			}
		})
	}
	all.Wait()
	if runs.Load() == callers {
		t.Error("no run was shared")
	}
}
