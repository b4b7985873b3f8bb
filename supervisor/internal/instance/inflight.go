package instance

import (
	"context"
	"slices"
	"time"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

const inFlightPause = 100 * time.Millisecond

// FinishRequests reports when the process has no request in flight, or at the deadline.
func (i *Instance) FinishRequests(by time.Time) {
	i.actor.Post(func() {
		ctx, cancel := context.WithDeadline(context.Background(), by)
		if earlier := i.cancelDrain; earlier != nil { // A drain may still be under way.
			i.cancelDrain = func() { earlier(); cancel() }
		} else {
			i.cancelDrain = cancel
		}
		e := i.sockets.endpoints()
		addresses := slices.Clone(e.bound)
		for _, lease := range e.leases {
			addresses = append(addresses, lease.Address)
		}
		go func() {
			defer cancel()
			i.report(model.Drained{By: by, Open: i.awaitRequests(ctx, addresses)})
		}()
	})
}

// awaitRequests returns the number of connections that are still open.
func (i *Instance) awaitRequests(ctx context.Context, addresses []addr.Address) (open int) {
	for ctx.Err() == nil {
		tree, err := i.child.Tree()
		i.group.needs.Spawner.LogError(err)
		connections, err := new(port.Survey).Connections(tree, addresses)
		i.group.needs.Spawner.LogError(err)
		if open = len(connections); open == 0 || i.inFlight(ctx, addresses, connections) == 0 {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(inFlightPause):
		}
	}
	return open
}

// inFlight asks Node's HTTP servers, which know. For any other server it goes by who has written last.
func (i *Instance) inFlight(ctx context.Context, addresses []addr.Address, connections []uint64) int {
	i.group.needs.Requests.ForgetInFlight(i.launch.Serial)
	i.Tally(ctx)
	if count, known := i.group.needs.Requests.InFlight(i.launch.Serial); known {
		return count
	}
	return port.InFlight(addresses, connections)
}
