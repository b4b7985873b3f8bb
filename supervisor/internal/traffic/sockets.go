package traffic

import (
	"context"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/child"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/usage"
)

// Sockets is the form in which the kernel picks a socket for each new connection.
type Sockets struct {
	Site       *child.Site
	Rebalancer *Rebalancer
}

// Steer lists each target as often as its weight says, in the order of the slots.
func (s Sockets) Steer(plan Plan) {
	owners := make([][]string, plan.Slots)
	for _, target := range plan.Targets {
		if target.Weight > 0 {
			owners[target.Index] = append(owners[target.Index], slices.Repeat([]string{target.Key}, target.Weight)...)
		}
	}
	steered := port.Plan{Reloading: plan.Deploying, Stopped: plan.Stopped, Sticky: plan.Sticky}
	for _, ofSlot := range owners {
		if steered.Serving = append(steered.Serving, ofSlot...); ofSlot == nil {
			steered.Serving = append(steered.Serving, "")
		}
	}
	s.Rebalancer.among(steered.Serving)
	s.Site.Ports.Steer(steered)
}

// Open has nothing to do, as a port opens when an instance first asks for it.
func (s Sockets) Open(*revision.Revision) error { return nil }

// CloseUnused closes each port that nobody holds.
func (s Sockets) CloseUnused(context.Context) { s.Site.Ports.CloseUnused() }

// Describe lists nothing.
func (s Sockets) Describe(*usage.Snapshot) []ipc.Instance { return nil }
