package supervisor

import (
	"context"
	"sync"
	"time"

	"gpm/supervisor/internal/proc"
)

// A start that takes longer than this holds up no other.
const longestTurn = 2 * time.Second

// turns bounds how many of a command's apps build or start at once, so that each is ready in about its usual time. Nil is no bound.
type turns chan struct{}

func turnsFor(apps int) turns {
	if most := max(2*proc.CPUs(), 4); apps > most {
		return make(turns, most)
	}
	return nil
}

// takeTurn waits for a turn, which ends after the limit if there is one, and with the task at the latest.
func (t *task) takeTurn(limit time.Duration) error {
	if t.turns == nil {
		return nil
	}
	if t.endTurn != nil { // It must not wait while it has one.
		t.endTurn()
	}
	var end func()
	err := t.aside(func(ctx context.Context) error {
		select {
		case t.turns <- struct{}{}:
			end = sync.OnceFunc(func() { <-t.turns })
		case <-ctx.Done():
		}
		return nil
	})
	if t.endTurn = end; end != nil && limit > 0 {
		time.AfterFunc(limit, end)
	}
	return err
}

// endTurnAtRest lets another app start as soon as these processes have stopped computing, ready or not.
func (t *task) endTurnAtRest(started []*process) {
	if end := t.endTurn; end != nil {
		go func() {
			defer end()
			deadline := time.Now().Add(longestTurn)
			for _, p := range started {
				for pause := 100 * time.Microsecond; proc.Busy(p.root.PID) && time.Now().Before(deadline); pause = min(2*pause, 10*time.Millisecond) {
					time.Sleep(pause)
				}
			}
		}()
	}
}
