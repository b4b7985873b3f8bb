package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/sockets/addr"
)

// registry holds the apps by name. It is safe for concurrent use.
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

// DependsOn reports whether any app depends on the named app.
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

// Holder returns the name of an app other than except that holds the address, or "".
func (r *registry) Holder(address addr.Address, except string) string {
	for _, a := range r.all() {
		if a.Name != except && a.Holds(address) {
			return a.Name
		}
	}
	return ""
}
