package instance

import (
	"context"

	"gpm/supervisor/internal/revision"
)

// spawnOrder keeps the spawns of one app in the order in which they were asked for. Its calls must not overlap.
type spawnOrder struct {
	last spawnTurn
}

// spawnTurn is the place of one spawn in the order.
type spawnTurn struct {
	revision *revision.Revision
	earlier  <-chan struct{} // nil if there is no spawn to wait for
	ended    chan struct{}
}

// take returns the next turn, whose end must be called.
func (o *spawnOrder) take(r *revision.Revision) spawnTurn {
	turn := spawnTurn{revision: r, earlier: o.last.ended, ended: make(chan struct{})}
	if last := o.last.revision; last != nil && last != r && last.Routing.TLS != nil {
		turn.earlier = nil // That spawn may be waiting for a certificate which this revision does not need.
	}
	o.last = turn
	return turn
}

// await returns once all earlier spawns have ended, or fails when ctx ends.
func (t spawnTurn) await(ctx context.Context) error {
	if t.earlier != nil {
		select {
		case <-t.earlier:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// end lets the next spawn go on. It waits for the earlier spawns, so that a turn given up lets no spawn overtake them.
func (t spawnTurn) end() {
	if t.earlier != nil {
		<-t.earlier
	}
	close(t.ended)
}
