package supervisor

import (
	"context"

	"gpm/ipc"
)

// Profile passes each step and each piece of a profile to send, on the caller's goroutine.
// An error before the first call of send means that nothing has been done.
func (s *Supervisor) Profile(
	ctx context.Context, query ipc.ProfileQuery, send func(ipc.ProfileLine) error,
) (ipc.Profiled, error) {
	return s.fleet.Profile(ctx, query, send)
}
