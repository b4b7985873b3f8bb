package proxymodel

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/sockets/addr"
)

// This file has the events of a proxy's process. An event that comes too late for the phase is ignored.

// Adoption describes a proxy that an earlier daemon has left.
type Adoption struct {
	Serial  int
	Address addr.Address
	PID     int
	Started time.Time
	Retired bool
	// Exposed is set if an app's user can connect to the proxy's channel.
	Exposed bool
}

// ReserveSerial keeps new proxies from the serial of a proxy that will be adopted.
func (t *Table) ReserveSerial(serial int) { t.lastSerial = min(t.lastSerial, serial) }

// Adopt takes over one of the app's proxies, oldest first. The proxy goes on with the routes that it has.
// The app must be restoring on the proxy's address.
func (a *App) Adopt(found Adoption) *Process {
	l := a.table.listenerOn(found.Address)
	p := &Process{
		Serial: found.Serial, Address: found.Address, Owner: a,
		listener: l, phase: serving, origin: adopted, pid: found.PID, started: found.Started,
	}
	if found.Exposed {
		p.origin = adoptedExposed
	}
	if found.Retired {
		p.phase = inherited
	} else if older := l.live(); older != nil { // The last daemon died before it had recorded the replacement.
		older.phase = inherited
	}
	l.setSocket(socketOpen, a)
	l.processes = append(l.processes, p)
	return p
}

// Spawned answers Spawn. The message is for the readers of events.
func (p *Process) Spawned(pid int, started time.Time, message string) {
	l := p.listener
	l.changed = true
	p.phase = starting
	p.pid = pid
	p.started = started
	p.deadline = l.table.Clock.Now.Add(time.Duration(ipc.DefaultSpec().ListenTimeout))
	if !l.retryAt.IsZero() {
		l.restarts++
		l.retryAt = time.Time{}
	}
	p.notify(events.Event(ipc.Event{Type: ipc.EventSpawn, Message: message}))
}

// SpawnFailed answers Spawn.
func (p *Process) SpawnFailed(err error) {
	l := p.listener
	l.notify(events.ToLog("%v", err).About(logs.NoInstance))
	l.backOff(false)
	l.failOpenings(err)
	p.Released()
}

// Attached reports a new connection from the proxy. The identity is nil if the proxy has given none.
func (p *Process) Attached(identity *channel.Proxy) {
	if p.phase == killed || p.phase >= exited {
		return
	}
	p.listener.changed = true
	p.link = newLink(identity, p.Owner)
	if p.phase == starting {
		p.phase = serving
	}
}

// Retired answers Retire.
func (p *Process) Retired() {
	p.listener.changed = true
	if p.phase == recording {
		p.phase = draining
	}
}

// Drained reports that a retired proxy has no client left.
func (p *Process) Drained() {
	if p.phase == draining {
		p.stop()
	}
}

// Exited reports the end of the process, with its last lines of output.
func (p *Process) Exited(exit ipc.Exit, output []string) {
	l := p.listener
	l.changed = true
	l.lastExit = &exit
	switch {
	case p.isLive():
		p.crashed(exit, output)
	case p.cause == replaced:
		exit.Cause = "another proxy has taken its place"
	default:
		exit.Cause = "it is no longer needed"
	}
	p.phase = exited
	p.link = nil
	notice := events.LoggedEvent(ipc.EventExit, "pid %d %s", p.pid, exit)
	notice.Exit = &exit
	p.notify(notice)
}

func (p *Process) crashed(exit ipc.Exit, output []string) {
	l := p.listener
	incident := ipc.Incident{Exit: exit, Index: logs.NoInstance, PID: p.pid, Output: output}
	for _, r := range l.activeRoutes() {
		l.table.emit(ReportCrash{App: r.app, Incident: incident})
	}
	wasReady := p.phase == serving
	l.backOff(wasReady && exit.Time.Sub(p.started) >= time.Duration(ipc.DefaultSpec().MinUptime))
	if !wasReady {
		l.failOpenings(&ipc.Error{Message: fmt.Sprintf("the proxy %s before it was ready", exit), Output: output})
	}
}

// Released answers Release.
func (p *Process) Released() {
	l := p.listener
	l.changed = true
	l.processes = slices.DeleteFunc(l.processes, func(other *Process) bool { return other == p })
}

func (p *Process) notify(notice events.Notice) {
	p.listener.notify(notice.From(logs.NoInstance, p.pid, 0))
}
