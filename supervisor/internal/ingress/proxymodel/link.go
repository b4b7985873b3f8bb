package proxymodel

import (
	"maps"
	"reflect"
	"slices"

	"gpm/supervisor/internal/channel"
)

// link is what a proxy has been told since it last attached, and what it has answered.
type link struct {
	// identity is nil for a proxy that has not said who it is. Such a proxy only drains.
	identity *channel.Proxy
	routes   map[string]*sentRoute // by the app's name
	hasOrder bool                  // the proxy has been told to serve, or to drain by its present deadline
}

// sentRoute is one app's route in one proxy.
type sentRoute struct {
	routing   *channel.Routing // nil if an earlier link has sent it
	version   int
	confirmed int   // the last version that the proxy has confirmed
	busy      []int // the serials of former backends that still have requests
	inFlight  int   // the requests; the proxy keeps this number current only during a pause
	load      int   // the requests and tunnels, when the proxy was last asked
}

func newLink(identity *channel.Proxy, owner *App) *link {
	apps := []string{owner.Name}
	if identity != nil {
		apps = identity.Apps
	}
	routes := map[string]*sentRoute{}
	for _, name := range apps {
		routes[name] = new(sentRoute)
	}
	return &link{identity: identity, routes: routes}
}

// sentTo returns an empty route if the proxy has none for the app.
func (p *Process) sentTo(app *App) sentRoute {
	if p.link == nil || p.link.routes[app.Name] == nil {
		return sentRoute{}
	}
	return *p.link.routes[app.Name]
}

func (s sentRoute) isConfirmed() bool { return s.confirmed == s.version }

func (p *Process) hasBackendsOf(app *App) bool {
	if p.link == nil { // The last daemon may have sent some.
		return slices.ContainsFunc(app.plan.Targets, func(t Target) bool { return t.isBehind(p.Address) })
	}
	routing := p.sentTo(app).routing
	return routing != nil && len(routing.Backends) > 0
}

// Routed answers SendRoute. The proxy repeats the answer when a former backend or a paused app finishes a request.
func (p *Process) Routed(version int, busy []int, inFlight int) {
	if p.link == nil {
		return
	}
	for _, sent := range p.link.routes {
		if sent.version == version {
			sent.confirmed = version
			sent.busy = busy
			sent.inFlight = inFlight
		}
	}
}

// Counted reports how many requests and tunnels the proxy has for an app.
func (p *Process) Counted(app string, load int) {
	if p.link != nil && p.link.routes[app] != nil {
		p.link.routes[app].load = load
	}
}

// sendRoutes tells the proxy of each route that has changed.
func (p *Process) sendRoutes() {
	if p.link == nil {
		return
	}
	l := p.listener
	sent := p.link.routes
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if l.routeNamed(name) == nil {
			p.sendRoute(name, nil)
			delete(sent, name)
		}
	}
	for _, r := range l.routes {
		name := r.app.Name
		if sent[name] == nil {
			if !p.mayServe(r) {
				continue
			}
			sent[name] = new(sentRoute)
		}
		if routing := r.routingFor(p); !reflect.DeepEqual(routing, sent[name].routing) {
			p.sendRoute(name, routing)
		}
	}
}

func (p *Process) sendRoute(name string, routing *channel.Routing) {
	p.version++
	sent := p.link.routes[name]
	sent.routing = routing
	sent.version = p.version
	p.listener.table.emit(SendRoute{Process: p, App: name, Version: p.version, Routing: routing})
}

// sendOrder must follow sendRoutes, or the first requests would find no app.
func (p *Process) sendOrder() {
	if p.link == nil || p.link.hasOrder {
		return
	}
	switch p.phase {
	case serving:
		p.listener.table.emit(SendServe{Process: p})
	case draining:
		p.listener.table.emit(SendDrain{Process: p, By: p.deadline, Replaced: p.cause == replaced})
	default:
		return
	}
	p.link.hasOrder = true
}
