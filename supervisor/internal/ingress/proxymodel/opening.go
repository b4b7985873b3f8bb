package proxymodel

import (
	"slices"

	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Opening is an app's request for a proxy that serves on an address.
type Opening struct {
	// Done is set once a proxy serves, the app no longer needs one, or the attempt has failed with Err.
	Done bool
	Err  error

	app *App
	// unreserved is the revision whose hosts the next step must reserve, or nil once that is done.
	unreserved *revision.Revision
}

// Open starts a proxy on one of a revision's addresses, unless one runs. It keeps the revision's hosts from other apps.
func (a *App) Open(address addr.Address, r *revision.Revision) *Opening {
	l := a.table.listenerOn(address)
	opening := &Opening{app: a, unreserved: r}
	l.openings = append(l.openings, opening)
	return opening
}

// reserveOpenings is part of a step, so that a new daemon knows every app's hosts before it gives any away.
func (l *listener) reserveOpenings() {
	l.openings = slices.DeleteFunc(l.openings, func(o *Opening) bool {
		if o.app.plan.Needs[l.address] == nil {
			o.Done = true
		} else if o.unreserved != nil {
			o.Err = l.reserve(o.app, o.unreserved)
			o.Done = o.Err != nil
			o.unreserved = nil
		}
		return o.Done
	})
}

// answerOpenings ends the openings that have nothing left to wait for.
func (l *listener) answerOpenings() {
	p := l.serving()
	isServed := p != nil && !p.needsReplacing()
	l.openings = slices.DeleteFunc(l.openings, func(o *Opening) bool {
		r := l.routeOf(o.app)
		o.Done = isServed || r == nil || !r.isActive()
		return o.Done
	})
}

func (l *listener) failOpenings(err error) {
	for _, o := range l.openings {
		o.Done = true
		o.Err = err
	}
	l.openings = nil
}
