// Package fleet is the set of apps: what a target means,
// and a command across several in the order of their dependencies.
// It knows nothing of processes or sockets.
package fleet

import (
	"cmp"
	"log"
	"maps"
	"slices"
	"sync"

	"gpm/ipc"
	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/sockets/addr"
)

// Fleet is safe for concurrent use. The zero value has no app, and can only Check.
type Fleet struct {
	daemon *app.Daemon
	apps   registry
	ids    model.IDs

	admitting sync.Mutex // spans the checking of a command and its place in every app's queue
	closing   bool
	renaming  map[string]bool // both names of each rename that is under way
	damage    []error         // in the saved files, and not yet reported
}

// New returns an empty fleet.
func New(needs app.Needs) *Fleet {
	f := &Fleet{renaming: map[string]bool{}}
	f.daemon = app.NewDaemon(needs, &f.apps)
	return f
}

func (f *Fleet) home() string { return f.daemon.Home() }

func (f *Fleet) add(state *model.App) *app.App {
	a := f.daemon.New(state)
	f.apps.add(a)
	return a
}

// noteDamage keeps faults in the saved files for the next command to report.
func (f *Fleet) noteDamage(faults ...error) {
	for _, fault := range faults {
		if fault != nil {
			log.Print(fault)
			f.damage = append(f.damage, fault)
		}
	}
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

// registry has the apps by name.
type registry struct {
	mu     sync.Mutex
	byName map[string]*app.App
}

func (r *registry) add(a *app.App) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName = map[string]*app.App{}
	}
	r.byName[a.Name] = a
}

func (r *registry) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byName, name)
}

func (r *registry) named(name string) *app.App {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byName[name]
}

// all lists the apps in the order in which they were added.
func (r *registry) all() []*app.App {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.byName), func(a, b *app.App) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
}

func (r *registry) DependsOn(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.byName {
		if slices.Contains(a.View().Revision.Spec.DependsOn, name) {
			return true
		}
	}
	return false
}

func (r *registry) Holder(address addr.Address, except string) string {
	for _, a := range r.all() {
		if a.Name != except && a.Holds(address) {
			return a.Name
		}
	}
	return ""
}
