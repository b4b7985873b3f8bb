package app

import (
	"fmt"
	"slices"

	"gpm/ipc"
)

// AwaitDrained returns once the processes that are on their way out now have gone.
func (a *App) AwaitDrained() error { return awaitDrained(a.View) }

// awaitDrained needs no deadline. Each process has its own, after which it is killed and either goes or is stuck.
func awaitDrained(latest func() *View) error {
	for _, leaving := range latest().rows {
		if leaving.isLeaving() {
			if err := awaitGone(latest, leaving.key); err != nil {
				return err
			}
		}
	}
	return nil
}

func awaitGone(latest func() *View, key string) error {
	for {
		v := latest()
		n := slices.IndexFunc(v.rows, func(r row) bool { return r.key == key && r.isLeaving() })
		if n < 0 {
			return nil
		}
		if pid := v.rows[n].stuckPID; pid != 0 {
			return fmt.Errorf("pid %d is still there, and outlasts SIGKILL; end it before its folder goes", pid)
		}
		<-v.replaced
	}
}

func (r *row) isLeaving() bool { return r.Status == ipc.Draining || r.Status == ipc.Stopping }
