package model

import (
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Every change of a process's phase is in this file, in the order of its life.

const (
	// StopDrain is the longest drain of an instance that nobody is ready to follow.
	StopDrain = 5 * time.Second
	// shortKillTimeout is the default wait before SIGKILL for a process that has no work to finish.
	shortKillTimeout = 5 * time.Second
	mostDraining     = 3
)

func (a *App) spawn(s *Slot, r *revision.Revision, demand Demand) *Process {
	if r.Sharing() == ipc.Proxy {
		demand.Need = 1
	}
	a.Serial++
	launch := Launch{Serial: a.Serial, ID: s.ID, Index: s.Index, Number: r.Number, Revision: r, Demand: demand}
	launch.Set, launch.Woken = a.Fallbacks.For(r), s.Sleep == waking
	p := launch.Starting()
	p.slot, p.ConfigSeen = s, a.Config.Version
	a.Processes, s.Processes = append(a.Processes, p), append(s.Processes, p)
	a.do(Spawn{p})
	return p
}

func (a *App) observe(p *Process, found Findings) {
	was := p.Findings
	p.Findings = found
	isNew := func(address addr.Address) bool { return !slices.Contains(p.counted, address) }
	switch {
	case (p.Phase == starting || was.Settling) && a.missesPort(p):
	case p.Phase == starting && !p.Ready:
		p.ReadyAt = time.Time{}
	case p.Phase == starting:
		if p.ReadyAt.IsZero() {
			p.ReadyAt = a.Clock.Now
		}
		if !p.OnTrial {
			a.Admit(p)
		}
	case p.Incomplete:
	case was.Incomplete:
		a.goOnline(p)
	// What it does by listen_timeout stands. Until then, one that closes its ports may be on its way out.
	case was.Settling && (!p.Settling || slices.ContainsFunc(p.Addresses, isNew)):
		a.takeStock(p)
	}
}

// Admit gives a ready process its share of new connections. One that is not ready gets none.
func (a *App) Admit(p *Process) {
	if p.Phase != starting || p.ReadyAt.IsZero() {
		return
	}
	p.Phase = serving
	a.do(Serve{p})
	if !p.Incomplete {
		a.goOnline(p)
	}
	if !a.Proven && p.Number == a.Current {
		a.Proven = true
		if last := a.History.Last(); last.Revision == a.Current && last.Outcome == ipc.Failed {
			a.History = a.History.concluded(nil) // The restart policy has succeeded where the command failed.
		}
	}
}

func (a *App) goOnline(p *Process) {
	p.slot.Sleep = ""
	a.takeStock(p)
	a.tellOf(p, events.Event(ipc.Event{Type: ipc.EventOnline}))
}

// takeStock notes where a serving process listens, and what gpm cannot promise for it.
func (a *App) takeStock(p *Process) {
	p.RememberPorts()
	a.Fallbacks.Keep(p.run())
	known := a.Processes.Caveats()
	p.Caveats, p.counted = slices.Concat(p.Warnings, p.arisen), p.Addresses
	for _, caveat := range p.Caveats {
		if !slices.Contains(known, caveat) && !p.Woken { // Those were told before it slept.
			a.Tell(events.Warning("%s", caveat))
		}
	}
}

// Retire takes a process out of service. It is stopped when it has no connection left, or at the limit.
// For a process that is draining already, it can only shorten the wait.
func (a *App) Retire(p *Process, cause Cause, limit time.Duration) {
	deadline := a.Clock.Now.Add(limit)
	switch p.Phase {
	case starting:
		p.Cause = cause
		a.terminate(p)
	case serving:
		p.Phase, p.Cause, p.Deadline = draining, cause, deadline
		a.tellOf(p, events.Event(ipc.Event{Type: ipc.EventDraining, Message: string(cause)}))
		a.do(Drain{p, deadline})
		a.makeRoom(p.slot)
	case draining:
		if deadline.Before(p.RequestsBy) {
			p.RequestsBy = deadline
		}
		if deadline.Before(p.Deadline) {
			p.Deadline = deadline
			a.do(Drain{p, deadline})
		}
	}
}

// makeRoom keeps quick reloads from piling up processes. The oldest that drains waits only for its requests in flight.
func (a *App) makeRoom(s *Slot) {
	all := s.Processes.Where(func(p *Process) bool { return p.Phase == draining })
	if len(all) > mostDraining {
		oldest := all[len(all)-mostDraining-1]
		const crowded = "pid %d still drains, and stops once it has no request in flight: at most %d may for one instance"
		a.tellOf(oldest, events.ToBoth(crowded, oldest.Root.PID, mostDraining))
		a.do(FinishRequests{oldest, oldest.Deadline})
	}
}

func (a *App) terminate(p *Process) {
	if p.Phase != stopping {
		spec := p.Revision.Spec
		_ = spec.Apply(a.stopOptions) // The command has been checked.
		p.Grace = p.killTimeout(&spec)
		p.Phase, p.Deadline = stopping, a.Clock.Now.Add(p.Grace)
		a.do(Stop{Process: p, By: p.Deadline, Spec: &spec})
	}
}

// killTimeout is how long a process that is about to be stopped gets before SIGKILL.
// By default, a process that may have work to finish gets the long wait, and any other gets the short one.
func (p *Process) killTimeout(spec *ipc.Spec) time.Duration {
	hasCrashed := p.Exit != nil
	isServer := p.Listens || p.Need > 0
	isStoppedServer := isServer && p.Cause == Stopped
	hasNeverServed := isServer && p.Phase == starting
	if spec.KillTimeout == nil && (hasCrashed || isStoppedServer || hasNeverServed || p.Cause.isStuck()) {
		return shortKillTimeout
	}
	return spec.LongestKillTimeout()
}

func (a *App) forget(p *Process) {
	p.Phase, p.gone = stopping, true
	a.Processes = slices.DeleteFunc(a.Processes, (*Process).Gone)
	p.slot.Processes = slices.DeleteFunc(p.slot.Processes, (*Process).Gone)
	a.do(Forget{p})
}
