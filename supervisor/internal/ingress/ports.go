package ingress

import (
	"slices"
	"sync"
	"sync/atomic"

	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/ingress/proxymodel"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/traffic"
)

// ports steers the sockets of one app, which may include those of proxies. Steering may wait for the keeper.
type ports struct {
	sockets Sockets
	// wanted is the last plan that the manager's actor has made. Whoever steers next applies that plan.
	wanted atomic.Pointer[traffic.Plan]
	queue  *actor.Actor

	steering sync.Mutex // keeps an older plan from being applied after a newer plan
	applied  *traffic.Plan
}

func (p *ports) init(sockets Sockets) {
	p.sockets = sockets
	p.queue = actor.Serial()
}

// apply returns once the sockets follow the wanted plan.
func (p *ports) apply() {
	p.steering.Lock()
	defer p.steering.Unlock()
	if plan := p.wanted.Load(); plan != p.applied {
		p.sockets.Steer(*plan)
		p.applied = plan
	}
}

// steerPorts gives each listener that the app owns a slot after those of the instances. It runs on the actor.
func (a *App) steerPorts(owned proxymodel.Sockets) {
	plan := a.plan
	plan.Stopped = plan.Stopped && !owned.Needed
	plan.Targets = slices.Clone(plan.Targets)
	for _, serial := range owned.Slots {
		if serial != 0 {
			plan.Targets = append(plan.Targets, traffic.Target{Key: a.spawner.KeyOf(serial), Index: plan.Slots})
		}
		plan.Slots++
	}
	a.ports.wanted.Store(&plan)
	a.ports.queue.Post(a.ports.apply)
}

// closeSocket frees the address of a listener that the app has owned. It runs on the actor.
// An app that runs needs no help: a port that none of its processes uses closes by itself.
func (a *App) closeSocket(address addr.Address) {
	mayClose := !a.state.AwaitsProxy()
	a.ports.queue.Post(func() {
		a.ports.apply()
		if mayClose && a.lastPlan().Stopped {
			a.sockets.CloseUnused()
		}
		a.change(func() { a.state.SocketClosed(address) })
	})
}
