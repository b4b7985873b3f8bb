package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/rollout/task"
)

// Pause has the proxy hold new requests. wait returns once the requests in flight have ended.
func (a *App) Pause(caller task.Caller) (wait func() error) {
	r := a.View().Revision
	if !r.Observer().RoutesRequests() {
		return func() error {
			return errors.New("only the proxy can hold requests; reload it with `--proxy ADDRESS` first")
		}
	}
	a.change(func() { a.state.SetPaused(true) })
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(r.Spec.DrainTimeout)+time.Second)
		defer cancel()
		resume := "`gpm resume " + shell.Quote(a.Name) + "`"
		inFlight, confirmed := a.balancer.AwaitPaused(ctx)
		switch {
		case !confirmed:
			return fmt.Errorf("a proxy has not confirmed the pause, and may be an earlier release's; "+
				"try again when `gpm describe` lists only one, or run %s", resume)
		case inFlight > 0:
			return fmt.Errorf("it is paused, but still has %s in flight after drain_timeout; "+
				"`gpm restart` ends them, and %s ends the pause", events.Plural(inFlight, "request"), resume)
		case !a.View().Paused:
			return errors.New("it has been resumed meanwhile")
		}
		a.committer.tell(events.ToBoth("paused: new requests wait for %s", resume), []task.Caller{caller})
		return nil
	}
}

// Resume lets the requests through.
func (a *App) Resume(caller task.Caller) error {
	notice := events.ToOperator("not paused")
	a.change(func() {
		if a.state.Paused {
			notice = events.ToBoth("resumed")
		}
		a.state.SetPaused(false)
	})
	a.committer.tell(notice, []task.Caller{caller})
	return nil
}
