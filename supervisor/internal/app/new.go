package app

import (
	"time"

	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/channel/hub"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/crashes"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/hook"
	"gpm/supervisor/internal/instance"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/rollout/task"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
	"gpm/supervisor/internal/store"
	"gpm/supervisor/internal/traffic"
)

// firstSaveDelay puts off a look at the disk. A command saves before that, and a daemon's start has more to do.
const firstSaveDelay = 500 * time.Millisecond

// Neighbours is the little that an app knows of the others.
type Neighbours interface {
	// DependsOn reports whether any app depends on the one named.
	DependsOn(name string) bool
	// Holder names an app that has a port, but for the one named.
	Holder(address addr.Address, except string) string
	// Remove is called once nothing of a deleted app is left.
	Remove(name string)
}

// Daemon is what all apps share.
type Daemon struct {
	Parent     *child.Parent
	Machine    *instance.Machine
	Neighbours Neighbours
	Doors      traffic.Doors
	// Ephemeral leaves the saved list alone.
	Ephemeral bool
}

// New returns an app of which the keeper has nothing. A command or Wake must follow.
func (d *Daemon) New(state *model.App) *App {
	a, _ := d.assemble(state, store.Record{})
	return a
}

// Restore rebuilds an app that the keeper holds, and acts on nothing. What it returns has the app go on.
func (d *Daemon) Restore(held *store.Held, ids *model.IDs) (_ *App, resume func(), _ error) {
	state := held.App
	state.Clock.Now = time.Now()
	state.Adopt(ids)
	a, proxy := d.assemble(state, held.Record)
	for _, socket := range held.Sockets {
		if err := a.group.Site.Ports.Adopt(socket.Key, socket.Record, socket.Files[0]); err != nil {
			return nil, nil, err
		}
	}
	if plan := traffic.PlanOf(state, a.group.Site.Key, a.knock); len(held.Proxies) > 0 || plan.Proxies != nil {
		proxy.Restoring()
	}
	return a, func() {
		a.actor.Call(func() { // Its first pass must find all of them.
			for _, p := range state.Processes {
				a.newInstance(p).Adopt(p, held.Entries[p.Serial])
			}
			for _, front := range held.Proxies {
				proxy.Adopt(front, held.Entries[front.Serial])
			}
			a.scheduler.Resume()
			a.steps = append(a.steps, a.group.Site.ReleaseOrphans)
		})
	}, nil
}

// RestoreHost rebuilds what a deleted app has left to others: its proxies, and their sockets.
func (d *Daemon) RestoreHost(key store.Key, held *store.Held) (resume func(), _ error) {
	const name = "-proxy" // No app can have it.
	site := &child.Site{Parent: d.Parent, Name: name, Key: key, Log: d.Machine.Logs.Open(name)}
	site.Holder = func(address addr.Address) string { return d.Neighbours.Holder(address, name) }
	site.Ports = port.NewSet(d.Parent.Keeper, key.Ports(), func(string) {})
	for _, socket := range held.Sockets {
		if err := site.Ports.Adopt(socket.Key, socket.Record, socket.Files[0]); err != nil {
			return nil, err
		}
	}
	sockets := traffic.Sockets{Site: site, Rebalancer: new(traffic.Rebalancer)}
	host := d.Doors.NewProxy(site, sockets, traffic.Reporter{})
	host.Restoring()
	return func() {
		for _, front := range held.Proxies {
			host.Adopt(front, held.Entries[front.Serial])
		}
		host.Steer(traffic.Plan{Stopped: true})
		site.ReleaseOrphans()
	}, nil
}

func (d *Daemon) assemble(state *model.App, inKeeper store.Record) (*App, *traffic.Proxy) {
	name := state.Name()
	a := &App{Name: name, Created: state.Created, neighbours: d.Neighbours, state: state}
	a.instances, a.actor = map[*model.Process]*instance.Instance{}, actor.New(a.pass)
	a.scheduler = rollout.NewScheduler(state, func(t *task.Task) rollout.Host { return &host{app: a, task: t} })

	site := &child.Site{Parent: d.Parent, Name: name, Key: store.KeyOf(name), Log: d.Machine.Logs.Open(name)}
	site.Holder = func(address addr.Address) string { return d.Neighbours.Holder(address, name) }
	group := &instance.Group{Machine: d.Machine, Site: site, Hub: hub.New()}
	group.Rebalancer, group.Requests = new(traffic.Rebalancer), new(requests.Meter)
	site.Ports = port.NewSet(d.Parent.Keeper, site.Key.Ports(), group.Stalled)
	site.Ports.Lost = func(loss error) { a.tell(events.Warn("%v", loss)) }
	sockets := traffic.Sockets{Site: site, Rebalancer: group.Rebalancer}
	reporter := traffic.Reporter{Tell: a.tell, Crashed: a.crashed, Counted: group.Requests.Add}
	proxy := d.Doors.NewProxy(site, sockets, reporter)
	group.Balancer, group.Config = proxy, d.Parent.Dir.Config(site.Key, state.Config.Data)
	a.group, a.watcher = group, watcher{group: group, wake: a.actor.Wake, tell: a.tell}

	known := new(secrets)
	known.follow(state)
	c := &committer{
		group:   group,
		keeper:  store.NewKeeper(d.Parent.Keeper, site.Key, inKeeper),
		disk:    store.NewDisk(d.Parent.Dir.Home, name, time.Now().Add(firstSaveDelay)),
		crashes: crashes.Open(d.Parent.Dir.Home, name, d.Machine.Logs, known.masker),
		secrets: known,
		removed: func() { d.Neighbours.Remove(name) },
	}
	c.actor, c.alerts = actor.New(c.pass), hook.Alerts{Site: site, Current: c.current}
	if a.committer = c; d.Ephemeral {
		c.disk.Close()
	}
	c.view.Store(a.look())
	return a, proxy
}
