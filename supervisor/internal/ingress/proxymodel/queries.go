package proxymodel

import (
	"slices"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/sockets/addr"
)

// This file has the questions that callers ask. No question changes anything.

// IsRestoring reports whether a new daemon has yet to restore an app on one of this app's addresses.
func (a *App) IsRestoring() bool { return slices.ContainsFunc(a.listeners(), (*listener).isRestoring) }

func (a *App) processes() (all []*Process) {
	for _, l := range a.listeners() {
		all = append(all, l.processes...)
	}
	return all
}

// Serving lists the proxies that get the app's new connections.
func (a *App) Serving() []*Process {
	return slices.DeleteFunc(a.processes(), func(p *Process) bool { return p.phase != serving })
}

// IsPublished reports whether each proxy that serves the app has confirmed the app's route.
func (a *App) IsPublished() bool {
	return !slices.ContainsFunc(a.Serving(), func(p *Process) bool { return !p.sentTo(a).isConfirmed() })
}

// MayUse reports whether a proxy has a request on a target that is leaving, or may still send the target one.
func (a *App) MayUse(serial int) bool {
	target, found := a.plan.target(serial)
	return found && slices.ContainsFunc(a.processes(), func(p *Process) bool {
		if !target.isBehind(p.Address) || !p.isRunning() {
			return false
		}
		sent := p.sentTo(a)
		return p.isClosing() || p.link == nil || !sent.isConfirmed() || slices.Contains(sent.busy, serial)
	})
}

// MayUseFormerTargets is like MayUse, for all targets that the plan no longer has.
func (a *App) MayUseFormerTargets() bool {
	return slices.ContainsFunc(a.processes(), func(p *Process) bool {
		sent := p.sentTo(a)
		return !sent.isConfirmed() || len(sent.busy) > 0
	})
}

// InFlight counts the requests of a paused app. The count is valid only if every proxy has confirmed the pause.
func (a *App) InFlight() (requests int, confirmed bool) {
	for _, p := range a.processes() {
		if !p.isRunning() {
			continue
		}
		sent := p.sentTo(a)
		if p.link == nil || p.link.identity == nil || !sent.isConfirmed() {
			return 0, false
		}
		requests += sent.inFlight
	}
	return requests, true
}

// Load adds up the requests and tunnels that the serving proxies last counted for the app.
func (a *App) Load() (load int) {
	for _, p := range a.Serving() {
		load += p.sentTo(a).load
	}
	return load
}

// IsClosing reports whether one of the app's addresses is needed by no app, and is not free yet.
func (a *App) IsClosing() bool {
	return slices.ContainsFunc(a.listeners(), func(l *listener) bool {
		return l.socket == socketClosing || l.socket == socketOpen && !l.isNeeded()
	})
}

// AwaitsProxy reports whether the app owns a socket on which clients wait for the next proxy.
func (a *App) AwaitsProxy() bool {
	return slices.ContainsFunc(a.listeners(), func(l *listener) bool {
		live := l.live()
		return l.owner == a && l.socket == socketOpen && (live == nil || live.phase == spawning)
	})
}

// Sharer names another app whose requests a socket of this app would get on an address, or returns "".
// Only this app's listeners matter, as the kernel refuses a socket on the address of any other listener.
func (a *App) Sharer(address addr.Address) string {
	for _, l := range a.listeners() {
		if !address.HeardBy([]addr.Address{l.address}) && !l.address.HeardBy([]addr.Address{address}) {
			continue
		}
		for _, r := range l.activeRoutes() {
			if r.app != a {
				return r.app.Name
			}
		}
	}
	return ""
}

// AppNamed returns the app that a proxy means by a name, or nil.
func (p *Process) AppNamed(name string) *App {
	if r := p.listener.routeNamed(name); r != nil {
		return r.app
	}
	return nil
}

// Row describes a proxy to users. Process is nil for a listener that waits for a proxy.
type Row struct {
	ipc.Instance
	Process *Process
}

// Rows describes the app's proxies.
func (a *App) Rows() (rows []Row) {
	for _, l := range a.listeners() {
		if r := l.routeOf(a); r != nil && l.socket == socketOpen && l.concerns(r) {
			rows = append(rows, l.rows()...)
		}
	}
	return rows
}

func (l *listener) rows() (rows []Row) {
	for _, p := range l.processes {
		if p.phase == spawning || p.phase >= exited {
			continue
		}
		row := l.row(p.status())
		row.Process = p
		row.PID = p.pid
		row.Started = p.started
		row.Addresses = []string{l.address.String()}
		row.ServerPIDs = []int{p.pid}
		rows = append(rows, row)
	}
	if rows == nil && l.isNeeded() {
		return []Row{l.row(ipc.Waiting)}
	}
	return rows
}

func (l *listener) row(status ipc.Status) Row {
	return Row{Instance: ipc.Instance{
		ID: -1, Index: logs.NoInstance, Status: status, Addresses: []string{},
		Restarts: l.restarts, RestartsBy: map[string]int{"crash": l.restarts},
		Unstable: l.unstable, LastExit: l.lastExit,
	}}
}

func (p *Process) status() ipc.Status {
	switch {
	case p.phase < serving:
		return ipc.Launching
	case p.phase == serving:
		return ipc.Online
	default:
		return ipc.Draining
	}
}
