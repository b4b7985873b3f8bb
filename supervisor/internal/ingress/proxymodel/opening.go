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
}

// Open starts a proxy on one of a revision's addresses, unless one runs, and keeps the revision's hosts from other apps.
// The app must not be restoring.
func (a *App) Open(address addr.Address, r *revision.Revision) *Opening {
	if a.plan.Needs[address] == nil {
		return &Opening{Done: true}
	}
	l := a.table.listenerOn(address)
	if err := l.reserve(a, r); err != nil {
		return &Opening{Done: true, Err: err}
	}
	opening := &Opening{app: a}
	l.openings = append(l.openings, opening)
	return opening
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
