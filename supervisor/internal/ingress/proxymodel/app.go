package proxymodel

import (
	"maps"
	"slices"
	"time"

	"gpm/supervisor/internal/sockets/addr"
)

// keysPatience is how long the start of a proxy waits for an app's certificates to be read.
// A file that never arrives must not keep the other apps on the address down.
const keysPatience = 5 * time.Second

// App is one app's part in a table. A deleted app and a later app of the same name are two values.
type App struct {
	Name string

	table *Table
	plan  Plan
	keys  Keys
	// keysDue is the end of the wait for keys that are loading, or zero.
	keysDue time.Time
	// drainEnds has the deadline of each target that drains, and drained has the targets that no proxy may use again.
	drainEnds map[int]time.Time
	drained   map[int]bool
	// steered is what the last Steer effect said. It is nil if the plan has changed since.
	steered *Sockets
}

// NewApp changes nothing in the table.
func (t *Table) NewApp(name string) *App {
	return &App{Name: name, table: t, drainEnds: map[int]time.Time{}, drained: map[int]bool{}}
}

// listeners lists the listeners that have to do with the app.
func (a *App) listeners() (found []*listener) {
	for _, l := range a.table.listeners {
		if l.owner == a || l.routeOf(a) != nil || slices.Contains(l.restoring, a) {
			found = append(found, l)
		}
	}
	return found
}

// IsListed reports whether any listener has to do with the app. Otherwise no effect will name the app by itself.
func (a *App) IsListed() bool { return len(a.listeners()) > 0 }

func (a *App) touch() {
	for _, l := range a.listeners() {
		l.changed = true
	}
}

// SetPlan adds, changes and removes the app's routes.
func (a *App) SetPlan(plan Plan) {
	a.plan = plan
	a.steered = nil
	a.table.replanned = append(a.table.replanned, a)

	hasGone := func(serial int) bool {
		_, found := plan.target(serial)
		return !found
	}
	maps.DeleteFunc(a.drainEnds, func(serial int, _ time.Time) bool { return hasGone(serial) })
	maps.DeleteFunc(a.drained, func(serial int, _ bool) bool { return hasGone(serial) })

	for _, l := range a.listeners() {
		l.followPlan(a)
	}
	for _, address := range plan.addresses() {
		a.table.listenerOn(address).followPlan(a)
	}
}

// SetKeys replaces the app's keys.
func (a *App) SetKeys(keys Keys) {
	if !keys.Loading {
		a.keysDue = time.Time{}
	} else if !a.keys.Loading {
		a.keysDue = a.table.Clock.Now.Add(keysPatience)
	}
	a.keys = keys
	a.touch()
}

// BeginDrain tells the proxies by when a target's tunnels must end.
func (a *App) BeginDrain(serial int, by time.Time) {
	a.drainEnds[serial] = by
	a.touch()
}

// EndDrain takes a target even from a proxy that is closing.
func (a *App) EndDrain(serial int) {
	a.drained[serial] = true
	a.touch()
}

// BeginRestore is for an app that a new daemon has found. The daemon must call it for every app before anything else.
// Nothing changes on the addresses until each app that has named them has called EndRestore.
func (a *App) BeginRestore(addresses []addr.Address) {
	for _, address := range addresses {
		l := a.table.listenerOn(address)
		l.restoring = append(l.restoring, a)
	}
}

// EndRestore follows the adoption of the app's proxies and its first plan.
func (a *App) EndRestore() {
	for _, l := range a.listeners() {
		l.restoring = slices.DeleteFunc(l.restoring, func(other *App) bool { return other == a })
		l.changed = true
	}
	a.table.replanned = append(a.table.replanned, a)
}

// SocketClosed answers CloseSocket.
func (a *App) SocketClosed(address addr.Address) {
	a.table.listenerOn(address).setSocket(socketClosed, nil)
}

// steer emits Steer if the app's plan or its sockets have changed.
func (a *App) steer() {
	var sockets Sockets
	for _, l := range a.listeners() {
		if l.owner != a || l.socket != socketOpen {
			continue
		}
		if l.isRestoring() { // The kernel goes on steering as the last daemon left it.
			return
		}
		sockets.Needed = sockets.Needed || l.isNeeded()
		switch serving := l.serving(); {
		case serving == nil:
			sockets.Slots = append(sockets.Slots, 0)
		case !l.leavesClientsToOwner(serving):
			sockets.Slots = append(sockets.Slots, serving.Serial)
		}
	}
	if a.steered == nil || a.steered.Needed != sockets.Needed || !slices.Equal(a.steered.Slots, sockets.Slots) {
		a.steered = &sockets
		a.table.emit(Steer{App: a, Sockets: sockets})
	}
}
