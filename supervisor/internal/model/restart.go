package model

import (
	"math"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model/readiness"
)

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = 15 * time.Second
	// CrashLoop is the number of unstable runs in a row that is worth an alert.
	CrashLoop = 5
)

// applyRestartPolicy decides what follows a process that ended, or was never ready, against gpm's will.
func (a *App) applyRestartPolicy(p *Process) {
	s, spec := p.slot, &p.Revision.Spec
	if s.Unstable++; p.wasStable() {
		s.Unstable = 0
	}
	alert := func(kind ipc.EventType, message string) {
		a.tellOf(p, events.Emit(ipc.Event{Type: kind, Exit: s.LastExit, Message: message}))
	}
	givesUp := spec.MaxRestarts > 0 && s.Unstable >= spec.MaxRestarts
	switch {
	case p.Revision.IsJob() && s.Unstable > 0:
		alert(ipc.EventJobFailed, "has failed "+events.Plural(s.Unstable, "time")+" in a row")
	case s.Unstable == CrashLoop || givesUp && s.Unstable == min(spec.MaxRestarts, CrashLoop):
		alert(ipc.EventCrashLoop, "has had "+events.Plural(s.Unstable, "unstable run")+" in a row")
	}
	switch {
	case !spec.Autorestart || p.Revision.IsJob() || p.Exit != nil && slices.Contains(spec.StopExitCodes, p.Exit.Code):
		s.Wanted = false
	case givesUp:
		s.Wanted, s.Errored = false, true
		a.tellOf(p, events.Note("gave up after %d unstable runs in a row (max_restarts)", s.Unstable))
	default:
		delay := RestartDelay(spec, s.Unstable)
		if s.RetryAt = a.Clock.Now.Add(delay); delay > 0 {
			a.tellOf(p, events.Note("restarting in %s", delay))
		}
	}
}

func (p *Process) wasStable() bool {
	switch spec := &p.Revision.Spec; {
	case p.Exit == nil:
		return false
	case p.Revision.IsJob() || !spec.Autorestart: // It may be as quick as it likes.
		return p.Exit.Code == 0
	default:
		return p.uptime() >= time.Duration(spec.MinUptime) && (p.Serving() || p.Finished())
	}
}

// RestartDelay is the wait after a run that was the last of so many unstable ones in a row.
func RestartDelay(spec *ipc.Spec, unstable int) time.Duration {
	var backoff float64
	if spec.BackoffDelay > 0 {
		backoff = float64(spec.BackoffDelay) * math.Pow(1.5, float64(max(unstable-1, 0)))
	} else if unstable > 1 {
		backoff = float64(firstBackoff) * math.Pow(2, float64(unstable-2))
	}
	ceiling := max(longestBackoff, time.Duration(spec.BackoffDelay))
	delay := time.Duration(min(backoff, float64(ceiling))).Round(time.Millisecond)
	return max(delay, time.Duration(spec.RestartDelay))
}

// fill starts the current revision's settings, and never those of another, where an instance is wanted and missing.
func (a *App) fill(s *Slot) {
	r := a.Revision()
	if !s.Wanted || s.held || s.Occupied() || !s.hasRoom(r) || !a.Clock.Reached(s.RetryAt) {
		return
	} else if s.Sleep == asleep || a.awaitsSleeper(s) {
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
