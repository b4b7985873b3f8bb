package instance

import (
	"context"

	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
)

// certifyAndSpawn has a goroutine of its own, as an order for a certificate may take a minute.
// It gives up when the instance is stopped.
func (i *Instance) certifyAndSpawn(ctx context.Context, earlier <-chan struct{}, ended chan<- struct{}) {
	defer close(ended)
	err := i.certify(ctx)
	if err == nil && earlier != nil {
		select {
		case <-earlier:
		case <-ctx.Done():
		}
	}
	i.actor.Call(func() {
		i.cancelSpawn()
		switch {
		case i.retired:
			err = context.Canceled
		case err == nil:
			err = i.spawn()
		}
		if err != nil {
			i.release()
			i.report(model.SpawnFailed{Err: err})
		}
	})
}

// certify first opens the proxy, which answers the authority's challenges.
func (i *Instance) certify(ctx context.Context) error {
	r := i.launch.Revision
	if err := i.group.needs.Balancer.Open(r); err != nil {
		return err
	}
	warnings, err := i.group.needs.Balancer.Certify(ctx, r)
	for _, warning := range warnings {
		i.report(events.Warn("%s", warning))
	}
	return err
}
