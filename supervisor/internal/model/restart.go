package model

import (
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model/readiness"
)

// applyRestartPolicy decides whether and when to replace a process that has exited unasked, or never became ready.
func (a *App) applyRestartPolicy(p *Process) {
	s, spec := p.slot, &p.Revision.Spec
	backoff := BackoffAfter(spec, s.Unstable, p.wasStable())
	s.Unstable = backoff.Unstable
	switch {
	case p.Revision.IsJob() && s.Unstable > 0:
		message := "has failed " + events.Plural(s.Unstable, "time") + " in a row"
		a.tellOf(p, events.Event(ipc.Event{Type: ipc.EventJobFailed, Exit: s.LastExit, Message: message}))
	case backoff.CrashLoop:
		a.tellOf(p, backoff.CrashLoopAlert(s.LastExit))
	}
	switch {
	case !spec.Autorestart || p.Revision.IsJob() || p.Exit != nil && slices.Contains(spec.StopExitCodes, p.Exit.Code):
		s.Wanted = false
	case backoff.GivesUp:
		s.Wanted, s.Errored = false, true
		a.tellOf(p, events.ToLog("gave up after %d unstable runs in a row (max_restarts)", s.Unstable))
	default:
		s.RetryAt = a.Clock.Now.Add(backoff.Delay)
		if backoff.Delay > 0 {
			a.tellOf(p, events.ToLog("restarting in %s", backoff.Delay))
		}
	}
}

func (p *Process) wasStable() bool {
	switch spec := &p.Revision.Spec; {
	case p.Exit == nil:
		return false
	case p.Revision.IsJob() || !spec.Autorestart: // min_uptime does not apply to a process that is meant to end.
		return p.Exit.Code == 0
	default:
		return p.uptime() >= time.Duration(spec.MinUptime) && (p.Serving() || p.Finished())
	}
}

// fill starts a process in a slot that is wanted and empty. The process always gets the current revision's settings.
func (a *App) fill(s *Slot) {
	r := a.Revision()
	if !s.Wanted || s.held || s.Occupied() || !s.hasRoom(r) || !a.Clock.Reached(s.RetryAt) {
		return
	}
	if s.Sleep == asleep || s.awaitsIdleProcess(&a.Clock) {
		return
	}
	runs := a.toRestart(s)
	if runs == nil {
		return
	}
	if !s.RetryAt.IsZero() {
		s.RetryAt = time.Time{}
		var cause Cause
		if s.LastExit != nil && s.LastExit.OutOfMemory {
			cause = outOfMemory
		}
		s.countRestart(cause)
	}
	demand := Demand{Expected: a.Expect(s, r, readiness.Some)}
	if s.Listens && !r.IsJob() {
		demand.Need = 1
	}
	demand.Worker = a.Proven && !s.Listens
	a.spawn(s, runs, demand)
}
