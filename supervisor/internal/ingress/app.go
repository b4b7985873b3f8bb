package ingress

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"gpm/ipc"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/ingress/proxymodel"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/store"
	"gpm/supervisor/internal/traffic"
)

// App steers the clients of one app: through the proxies for an instance that is behind one,
// and through the app's own sockets for any other instance. It is safe for concurrent use.
type App struct {
	manager *Manager
	spawner *child.Spawner
	sockets Sockets
	report  Reporter
	ports   ports
	keys    keys
	// usesProxy is set for good once the app has to do with any proxy. Until then, no call reaches the manager.
	usesProxy atomic.Bool

	// These belong to the manager's actor.
	state *proxymodel.App
	plan  traffic.Plan
}

// Sockets is what an App needs of [traffic.Sockets].
type Sockets interface {
	Steer(traffic.Plan)
	Drain(context.Context, traffic.Leaver) (open int)
	AwaitUnused(ctx context.Context, key string)
	Connections(keys []string) int
	CloseUnused()
}

// Reporter hears what happens to an app's proxies. No function may wait.
type Reporter struct {
	Tell    func(events.Notice)
	Crashed func(ipc.Incident)
	Counted func(*requests.Report)
}

// NewApp costs nothing until a plan needs a proxy.
func (m *Manager) NewApp(spawner *child.Spawner, sockets Sockets, report Reporter) *App {
	a := &App{manager: m, spawner: spawner, sockets: sockets, report: report, state: m.table.NewApp(spawner.Name())}
	a.ports.init(sockets)
	a.keys.init(a)
	return a
}

// change runs work on the app's part of the model, and returns once the effects have begun.
func (a *App) change(work func()) {
	a.manager.call(func() {
		a.manager.apps[a.state] = a
		a.manager.changed = append(a.manager.changed, a.state)
		work()
	})
}

// await returns once a condition holds and the app's listeners are restored, or with the error of ctx.
func (a *App) await(ctx context.Context, holds func() bool) error {
	return a.manager.await(ctx, func() bool { return !a.state.IsRestoring() && holds() })
}

// BeginRestore is for an app that a new daemon has found. Nothing changes on the app's addresses until EndRestore.
// The daemon must call it for every app before any app goes on.
func (a *App) BeginRestore(plan traffic.Plan, held []store.Proxy) {
	addresses := slices.Collect(maps.Keys(plan.Proxies))
	for _, proxy := range held {
		addresses = append(addresses, proxy.Address)
	}
	if len(addresses) == 0 {
		return
	}
	a.usesProxy.Store(true)
	a.change(func() {
		a.state.BeginRestore(addresses)
		for _, proxy := range held {
			a.manager.table.ReserveSerial(proxy.Serial)
		}
	})
}

// Adopt takes over a proxy that an earlier daemon has left. It comes between BeginRestore and the first Steer.
func (a *App) Adopt(held store.Proxy, entry keeper.Entry) {
	found := proxymodel.Adoption{
		Serial: held.Serial, Address: held.Address, Retired: held.Retired,
		PID: entry.Root.PID, Started: entry.Started, Exposed: a.spawner.HasGuestChannel(held.Serial),
	}
	var r *runner
	a.change(func() {
		r = newRunner(a, a.state.Adopt(found))
		r.root = entry.Root
		a.manager.runners[r.process] = r
	})
	r.adopt(entry, found.Exposed)
}

// EndRestore follows the first Steer. A proxy may start from then on.
func (a *App) EndRestore() {
	if a.usesProxy.Load() {
		a.change(a.state.EndRestore)
		a.ports.apply()
	}
}

// Steer applies a plan. When it returns, the app's ports follow the plan, and the routes are on their way.
// Calls must not overlap.
func (a *App) Steer(plan traffic.Plan) {
	if plan.Current != nil || plan.Proxies != nil {
		a.usesProxy.Store(true)
	}
	if !a.usesProxy.Load() {
		a.sockets.Steer(plan)
		return
	}
	a.keys.follow(plan)
	a.change(func() {
		a.plan = plan
		a.state.SetKeys(a.keys.snapshot(plan))
		a.state.SetPlan(proxyPlan(plan))
	})
	a.ports.apply()
}

// Open returns once the revision's proxies serve. A revision that is behind no proxy needs nothing:
// its ports open when an instance first asks for them.
func (a *App) Open(ctx context.Context, r *revision.Revision) error {
	for _, address := range r.ProxyAddresses() {
		if err := a.open(ctx, address, r); err != nil {
			return err
		}
	}
	return a.checkWakeable(ctx, r)
}

func (a *App) open(ctx context.Context, address addr.Address, r *revision.Revision) error {
	var opening *proxymodel.Opening
	a.change(func() { opening = a.state.Open(address, r) })
	if err := a.await(ctx, func() bool { return opening.Done }); err != nil {
		return err
	}
	a.ports.apply()
	return opening.Err
}

// checkWakeable fails for an app that sleeps without a certificate, as no client could wake the app.
func (a *App) checkWakeable(ctx context.Context, r *revision.Revision) error {
	if r.Routing.TLS == nil {
		return nil
	}
	if plan := a.lastPlan(); plan.Wake == nil || plan.Deploying {
		return nil
	}
	if err := a.keys.awaitLoaded(ctx); err != nil {
		return err
	}
	if a.keys.certs.Lacks(r.Routing.TLS) {
		return errors.New("a certificate is missing")
	}
	return nil
}

func (a *App) lastPlan() (plan traffic.Plan) {
	a.manager.actor.Call(func() { plan = a.plan })
	return plan
}

// CloseUnused returns once the addresses that no process uses are free, or when ctx ends.
func (a *App) CloseUnused(ctx context.Context) {
	if a.usesProxy.Load() {
		var clientsWait bool
		err := a.await(ctx, func() bool {
			clientsWait = a.state.AwaitsProxy()
			return !a.state.IsClosing()
		})
		if err != nil || clientsWait {
			return
		}
	}
	a.sockets.CloseUnused()
}
