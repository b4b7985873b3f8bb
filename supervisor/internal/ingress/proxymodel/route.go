package proxymodel

import (
	"slices"

	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

type routeState int

const (
	// routeStopped belongs to an app that has stopped or moved. The proxy answers the app's hosts with 503,
	// but another app may take those hosts, and the route does not keep the proxy running.
	routeStopped routeState = iota
	// routePlanned starts no proxy yet, as an old instance of the app may still have the address bound.
	routePlanned
	// routeActive needs a proxy, and keeps its hosts from other apps.
	routeActive
)

// route is one app's entry on a listener.
type route struct {
	app      *App
	address  addr.Address
	state    routeState
	settings *revision.Revision
	// reserved is the revision that is being deployed, if any.
	reserved *revision.Revision
	// certificates are the last that the app had for the route's settings.
	certificates []string
}

func (r *route) isActive() bool { return r.state == routeActive }

func (r *route) uid() uint32 {
	if account := r.settings.Account; account != nil {
		return account.Uid
	}
	return r.app.table.UID
}

func (l *listener) routeNamed(name string) *route {
	if i := slices.IndexFunc(l.routes, func(r *route) bool { return r.app.Name == name }); i >= 0 {
		return l.routes[i]
	}
	return nil
}

func (l *listener) routeOf(app *App) *route {
	if i := slices.IndexFunc(l.routes, func(r *route) bool { return r.app == app }); i >= 0 {
		return l.routes[i]
	}
	return nil
}

// followPlan adds, changes or removes an app's route.
func (l *listener) followPlan(app *App) {
	l.changed = true
	plan := &app.plan
	r := l.routeOf(app)
	isNew := r == nil
	if isNew {
		r = &route{app: app, address: l.address}
	}
	if !plan.Deploying {
		r.reserved = nil
	}

	needed := plan.Needs[l.address]
	firstTarget := slices.IndexFunc(plan.Targets, func(t Target) bool { return t.isBehind(l.address) })
	hasTargets := firstTarget >= 0
	switch {
	case needed != nil && l.clash(app, needed) == nil:
		r.settings = needed
		// An app that is yet to be restored may have the same hosts, so a deploy must wait for Open.
		mustWait := plan.Deploying && l.isRestoring() && !slices.Contains(l.restoring, app)
		if r.isActive() || !mustWait && (hasTargets || plan.Resting || l.wasActiveBefore(app)) {
			r.state = routeActive
		} else {
			r.state = routePlanned
		}
	case needed == nil && plan.Current != nil && slices.Contains(plan.Current.ProxyAddresses(), l.address):
		r.settings = plan.Current
		r.state = routeStopped
	case hasTargets: // The proxy must go on reporting the requests that these instances still have.
		r.settings = plan.Targets[firstTarget].Revision
		r.state = routeStopped
	default:
		l.routes = slices.DeleteFunc(l.routes, func(other *route) bool { return other == r })
		return
	}
	if isNew { // A proxy knows apps by name, so the route replaces that of a deleted app with the same name.
		l.routes = slices.DeleteFunc(l.routes, func(other *route) bool { return other.app.Name == app.Name })
		l.routes = append(l.routes, r)
	}
}

// wasActiveBefore reports whether an app with no instance had an active route under the last daemon.
// Any other such app may have been waiting for hosts that another app has.
func (l *listener) wasActiveBefore(app *App) bool {
	return slices.Contains(l.restoring, app) && (l.owner == app || app.plan.Paused)
}

// reserve activates an app's route, and keeps a revision's hosts from other apps while the revision is deployed.
func (l *listener) reserve(app *App, next *revision.Revision) error {
	if err := l.clash(app, next); err != nil {
		return err
	}
	if err := l.clash(app, app.plan.Needs[l.address]); err != nil {
		return err
	}
	l.followPlan(app)
	r := l.routeOf(app)
	r.reserved = next
	r.state = routeActive
	return nil
}

// clash fails if another app has, or has reserved, requests that a revision asks for.
func (l *listener) clash(app *App, asking *revision.Revision) error {
	for _, other := range l.routes {
		if other.app.Name == app.Name || !other.isActive() {
			continue
		}
		if err := asking.Clash(other.settings); err != nil {
			return err
		}
		if other.reserved == nil {
			continue
		}
		if err := asking.Clash(other.reserved); err != nil {
			return err
		}
	}
	return nil
}
