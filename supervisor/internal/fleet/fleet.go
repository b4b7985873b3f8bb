// Package fleet is the set of apps: what a target means,
// and a command across several in the order of their dependencies.
// It knows nothing of processes or sockets.
package fleet

import (
	"sync"
	"sync/atomic"

	"gpm/ipc"
	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/model"
)

// Fleet is safe for concurrent use. The zero value has no app, and can only Check.
type Fleet struct {
	daemon *app.Daemon
	apps   registry
	ids    model.IDs

	// dispatching gives the commands their order. Nothing that waits for I/O runs under it.
	dispatching sync.Mutex
	// closing is set once the daemon takes no further command.
	closing  atomic.Bool
	renaming reservedNames
	damage   damage
	// saving keeps two snapshots from being written at once.
	saving sync.Mutex
}

// New returns an empty fleet.
func New(needs app.Needs) *Fleet {
	f := new(Fleet)
	f.daemon = app.NewDaemon(needs, &f.apps)
	return f
}

func (f *Fleet) home() string { return f.daemon.Home() }

func (f *Fleet) add(state *model.App) *app.App {
	a := f.daemon.New(state)
	f.apps.add(a)
	return a
}

// Apps describes those that the targets match, or all of them.
func (f *Fleet) Apps(targets []string, detailed bool) ([]ipc.App, error) {
	matches, err := f.match(targets)
	return f.describe(matches, detailed), err
}

func (f *Fleet) describe(matches []match, detailed bool) []ipc.App {
	shared, apps := f.daemon.Snapshot(detailed), make([]ipc.App, len(matches))
	actor.Split(len(matches), func(from, to int) {
		snapshot := *shared // Its survey is for one goroutine.
		for i := from; i < to; i++ {
			apps[i] = matches[i].app.Describe(matches[i].ids(), &snapshot)
		}
	})
	return apps
}
