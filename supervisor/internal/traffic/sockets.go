package traffic

import (
	"context"

	"gpm/ipc"
	"gpm/supervisor/internal/process/usage"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// Sockets is the form in which the kernel picks a socket for each new connection.
type Sockets struct {
	Ports *port.Set
	// LogError takes a failure that has no caller to go to.
	LogError   func(error)
	Rebalancer *Rebalancer
}

// Steer keeps the order of the slots, on which sticky clients depend.
func (s Sockets) Steer(plan Plan) {
	steered := port.Plan{
		Serving: make([]string, plan.Slots), Percent: plan.canaryPercent(),
		Reloading: plan.Deploying || plan.Resting, Stopped: plan.Stopped,
		Knock: plan.Knock, Held: plan.Held,
		Sticky: plan.Sticky,
	}
	for _, target := range plan.Targets {
		if target.Canary && target.Weight > 0 {
			steered.Canary = append(steered.Canary, target.Key)
		} else if !target.Canary && !target.Draining {
			steered.Serving[target.Index] = target.Key
		}
	}
	if plan.Guarded { // The trial moves the clients itself.
		s.Rebalancer.among(nil)
	} else {
		s.Rebalancer.among(steered.Serving)
	}
	s.Ports.Steer(steered)
}

// Tally has nothing to do, as the kernel counts no request.
func (s Sockets) Tally(context.Context) {}

// AwaitPaused has nothing to wait for, as the kernel knows no request.
func (s Sockets) AwaitPaused(context.Context) (int, bool) { return 0, true }

// Sharer names none.
func (s Sockets) Sharer(addr.Address) string { return "" }

// Open has nothing to do, as a port opens when an instance first asks for it.
func (s Sockets) Open(*revision.Revision) error { return nil }

// Certify has nothing to do, as only a proxy has TLS.
func (s Sockets) Certify(context.Context, *revision.Revision) ([]string, error) { return nil, nil }

// InHand counts the open connections.
func (s Sockets) InHand(_ context.Context, keys []string) int { return s.Ports.Open(keys) }

// CloseUnused closes each port that nobody holds.
func (s Sockets) CloseUnused(context.Context) { s.Ports.CloseUnused() }

// Describe lists nothing.
func (s Sockets) Describe(*usage.Snapshot) []ipc.Instance { return nil }
