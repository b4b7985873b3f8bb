package proxymodel

import (
	"slices"
	"time"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/sockets/addr"
)

// replacedDrain is how long a proxy may serve its clients beside the proxy that has replaced it.
const replacedDrain = 10 * time.Minute

// phase only moves forward, though it may skip.
type phase int

const (
	spawning  phase = iota // the keeper has been asked to start the process
	starting               // the process runs, and has not attached yet
	killed                 // the process did not attach in time
	serving                // the process gets the listener's new connections
	inherited              // the last daemon retired the process, and this daemon has yet to look at it
	retired                // the process gets no new connection; Retire is due
	recording              // Retire is under way, and the process has not been told
	draining               // the process may be told to end its connections
	stopping               // the process has been asked to exit
	exited                 // Release is due
	releasing              // Release is under way
)

// cause says why a proxy was retired.
type cause int

const (
	notRetired cause = iota
	replaced         // another proxy takes its place
	unneeded         // no app needs the listener
)

// Process is one run of a proxy.
type Process struct {
	Serial  int
	Address addr.Address
	// Owner is the app under whose key the keeper holds the process.
	Owner *App

	listener *listener
	phase    phase
	cause    cause
	origin   origin
	pid      int
	started  time.Time
	deadline time.Time // of the start, or of the drain
	link     *link     // nil until the process has attached to this daemon
	version  int       // of the last SendRoute
}

// origin says who started a proxy, and so how far it is trusted.
type origin int

const (
	ownSpawn origin = iota
	adopted
	// adoptedExposed is a proxy that an earlier release started as an app's user.
	// That user can read its memory and connect to its channel, so it is sent no key.
	adoptedExposed
)

// isLive reports whether the proxy holds the listener's one place in service.
func (p *Process) isLive() bool { return p.phase <= serving }

// isRunning reports whether the proxy may have clients.
func (p *Process) isRunning() bool { return p.phase >= serving && p.phase < exited }

// isClosing reports whether the proxy serves its last clients, with no other proxy to take them.
func (p *Process) isClosing() bool {
	return p.phase == inherited || p.cause == unneeded && p.phase < exited
}

// mayServe is false if the proxy runs as a user who must not see the route's traffic.
func (p *Process) mayServe(r *route) bool {
	if p.link == nil {
		return true
	}
	identity := p.link.identity
	return identity != nil && (identity.UID == r.uid() || identity.UID == nobody)
}

// needsReplacing is true after an update, and when an app of another user has come.
func (p *Process) needsReplacing() bool {
	if slices.ContainsFunc(p.listener.activeRoutes(), func(r *route) bool { return !p.mayServe(r) }) {
		return true
	}
	if p.link == nil || p.link.identity == nil {
		return false
	}
	return p.origin == adoptedExposed || p.origin == adopted && p.link.identity.Binary != p.listener.table.Binary
}

// retireIfDue retires a proxy that no app needs, or that a new proxy must replace.
func (p *Process) retireIfDue(mayReplace bool) {
	isNeeded := p.listener.isNeeded()
	switch p.phase {
	case starting, serving, inherited:
		if !isNeeded {
			p.phase = retired
			p.setCause(unneeded, model.StopDrain)
		} else if p.phase == inherited || mayReplace && p.needsReplacing() {
			p.phase = retired
			p.setCause(replaced, replacedDrain)
		}
	case recording, draining:
		if !isNeeded && p.cause == replaced { // A stop must not wait for the long drain of a replaced proxy.
			p.setCause(unneeded, model.StopDrain)
		}
	default: // The other phases end by an event.
	}
}

func (p *Process) setCause(why cause, drain time.Duration) {
	p.cause = why
	p.deadline = p.listener.table.Clock.Now.Add(drain)
	if p.link != nil {
		p.link.hasOrder = false
	}
}

// enforceDeadline ends a start or a drain that has taken too long.
func (p *Process) enforceDeadline(clock *model.Clock) {
	switch {
	case p.phase == starting && clock.Reached(p.deadline):
		p.phase = killed
		p.listener.table.emit(Kill{Process: p})
	case p.phase == draining && clock.Reached(p.deadline):
		p.stop()
	}
}

// followSteering emits the effects that must come after the socket has been steered away from the proxy.
func (p *Process) followSteering() {
	switch p.phase {
	case retired:
		p.phase = recording
		p.listener.table.emit(Retire{Process: p, By: p.deadline})
	case exited:
		p.phase = releasing
		p.listener.table.emit(Release{Process: p})
	default: // No other phase waits for the steering.
	}
}

func (p *Process) stop() {
	table := p.listener.table
	p.phase = stopping
	table.emit(Stop{Process: p, KillAt: table.Clock.Now.Add(model.StopDrain)})
}
