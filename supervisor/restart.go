package supervisor

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/readiness"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = 15 * time.Second
	crashLoop      = 5 // unstable runs in a row
)

// exited notes the end of a process's root. Its descendants may still be there.
func (a *app) exited(p *process, exit keeper.Exit) {
	close(p.reaped)
	if p.Exit != nil { // An earlier daemon has dealt with it.
		return
	}
	p.Exit = exitOf(exit)
	p.Exit.Cause = p.Cause
	a.noteIncident(p, p.output.Flush())
	a.record(p, ipc.Event{Type: ipc.EventExit, Exit: p.Exit, Message: fmt.Sprintf("pid %d %s", p.root.PID, p.Exit)})
	p.slot.LastExit = p.Exit

	if p.live() {
		if p.Phase == serving || !p.readyAt.IsZero() && p.Trial {
			a.fail(p, p.Exit.String()+" after "+p.uptime().String())
		} else if v := a.judge(p); !v.Complete() {
			a.fail(p, p.Exit.String()+" before it was ready, and had not listened on "+v.Lacks())
		} else {
			a.fail(p, p.Exit.String()+" before it was ready")
		}
		if !p.Trial {
			a.applyRestartPolicy(p)
		}
	}
	a.terminate(p)
}

func exitOf(exit keeper.Exit) *ipc.Exit {
	if signal := exit.Status.Signal(); exit.Status.Signaled() {
		return &ipc.Exit{Time: exit.Time, Code: 128 + int(signal), Signal: ipc.Signal(signal)}
	}
	return &ipc.Exit{Time: exit.Time, Code: exit.Status.ExitStatus()}
}

func (p *process) uptime() time.Duration {
	if p.Exit == nil {
		return 0
	}
	return p.Exit.Time.Sub(p.started).Round(time.Millisecond)
}

// finished reports whether the process was a one-off script that did its job.
func (p *process) finished() bool {
	owesPort := p.Need > 0 || p.Expected.Port != 0 && !p.revision.MayRunOnce()
	return p.Exit != nil && p.Exit.Code == 0 && p.Cause == "" && !owesPort && (p.SaidReady || !p.revision.Spec.WaitReady)
}

// runsOnce reports whether the slot is a one-off job's: it serves nothing, and stays empty after a success.
func (s *slot) runsOnce(r *revision.Revision) bool {
	return !s.Listens && r.MayRunOnce()
}

func (a *app) succeeded(s *slot) bool {
	return !s.Wanted && s.runsOnce(a.current()) && s.LastExit != nil && s.LastExit.Code == 0 && s.LastExit.Cause == ""
}

// applyRestartPolicy decides what follows a process that ended, or was never ready, against gpm's will.
func (a *app) applyRestartPolicy(p *process) {
	s, spec := p.slot, &p.revision.Spec
	stable := p.Exit != nil && p.uptime() >= time.Duration(spec.MinUptime) && (p.Phase == serving || p.finished())
	if p.revision.IsJob() || !spec.Autorestart { // It may be as quick as it likes.
		stable = p.Exit != nil && p.Exit.Code == 0
	}
	if s.Unstable++; stable {
		s.Unstable = 0
	}
	if p.revision.IsJob() && !stable {
		a.emit(p, ipc.Event{Type: ipc.EventJobFailed, Exit: s.LastExit, Message: "has failed " + plural(s.Unstable, "time") + " in a row"})
	} else if s.Unstable == crashLoop || s.Unstable == spec.MaxRestarts && s.Unstable > 0 && s.Unstable < crashLoop {
		a.emit(p, ipc.Event{Type: ipc.EventCrashLoop, Exit: s.LastExit, Message: "has had " + plural(s.Unstable, "unstable run") + " in a row"})
	}
	switch {
	case !spec.Autorestart || p.revision.IsJob() || p.Exit != nil && slices.Contains(spec.StopExitCodes, p.Exit.Code):
		s.Wanted = false
	case spec.MaxRestarts > 0 && s.Unstable >= spec.MaxRestarts:
		s.Wanted, s.Errored = false, true
		a.note(p, "gave up after %d unstable runs in a row (max_restarts)", s.Unstable)
	default:
		delay := restartDelay(spec, s.Unstable)
		if s.RetryAt = a.now.Add(delay); delay > 0 {
			a.note(p, "restarting in %s", delay)
		}
	}
}

// restartDelay is the wait after a run that was the last of so many unstable ones in a row.
func restartDelay(spec *ipc.Spec, unstable int) time.Duration {
	var backoff float64
	if spec.BackoffDelay > 0 {
		backoff = float64(spec.BackoffDelay) * math.Pow(1.5, float64(max(unstable-1, 0)))
	} else if unstable > 1 {
		backoff = float64(firstBackoff) * math.Pow(2, float64(unstable-2))
	}
	ceiling := max(longestBackoff, time.Duration(spec.BackoffDelay))
	return max(time.Duration(min(backoff, float64(ceiling))).Round(time.Millisecond), time.Duration(spec.RestartDelay))
}

// fillSlots starts the current revision wherever an instance is wanted and missing.
func (a *app) fillSlots() {
	front := a.proxies[a.current().Proxy]
	for _, s := range a.Slots {
		// Behind a proxy that cannot start, an instance would be online and out of reach.
		if front != nil && len(front.processes) == 0 && s.Wanted && s.occupant() == nil && front.RetryAt.After(s.RetryAt) {
			s.RetryAt = front.RetryAt
		}
		a.fill(s, a.current())
	}
}

func (a *app) fill(s *slot, r *revision.Revision) {
	if !s.Wanted || s.held || s.occupant() != nil || !s.hasRoom(r) || !a.reached(s.RetryAt) {
		return
	}
	if !s.RetryAt.IsZero() {
		s.Restarts, s.RetryAt = s.Restarts+1, time.Time{}
	}
	need := 0
	if s.Listens && !r.IsJob() {
		need = 1
	}
	if _, err := a.spawn(s, r, need, a.expect(s, r, readiness.Some), false); err != nil {
		a.failedToSpawn(s, r, err)
	}
}

// hasRoom keeps a process in fork mode from ever running beside another of its instance.
func (s *slot) hasRoom(r *revision.Revision) bool {
	return s.find(func(p *process) bool { return p.blocksPort || !p.revision.Spec.Clustered() || !r.Spec.Clustered() }) == nil
}

func (a *app) failedToSpawn(s *slot, r *revision.Revision, err error) {
	const cannotExecute = 126 // as a shell reports it
	stillborn := &process{Index: s.Index, slot: s, revision: r, started: a.now}
	s.LastExit = &ipc.Exit{Time: a.now, Code: cannotExecute, Cause: err.Error()}
	a.note(stillborn, "%v", err)
	a.applyRestartPolicy(stillborn)
	a.lookAgainAt(s.RetryAt)
}
