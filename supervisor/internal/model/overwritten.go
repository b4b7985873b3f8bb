package model

import (
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
)

// A process that gpm starts by itself runs whatever is in the app's folder by then.
// So gpm reads the code first. If the code has been overwritten, the process gets a revision of its own.

// barredPause is the wait before gpm reads a folder again that holds rejected code.
const barredPause = 2 * time.Second

// codeReading is the state of the restart policy's check of the code, which comes before each restart.
type codeReading struct {
	// asked is set from the [ReadCode] effect until its answer.
	asked bool
	// found is the fingerprint that has been read. It is valid for one pass.
	found *ipc.Code
	// barred says why slots stay empty, if the folder holds code that must not start.
	barred string
}

// CodeRead answers a [ReadCode] effect.
func (a *App) CodeRead(of *revision.Revision, code ipc.Code) {
	a.reading.asked = false
	if of == a.Revision() {
		a.reading.found = &code
	}
}

// toRestart returns the revision that the restart policy starts in a slot, or nil if the slot has to wait.
func (a *App) toRestart(s *Slot) *revision.Revision {
	current := a.Revision()
	if current.Code == (ipc.Code{}) {
		return current
	}
	if a.reading.found == nil {
		if !a.reading.asked {
			a.reading.asked = true
			a.do(ReadCode{current})
		}
		return nil
	}
	r, err := a.Runnable(*a.reading.found)
	if err != nil {
		if a.reading.barred == "" {
			a.Tell(events.Warning("%v", err))
		}
		a.reading.barred = err.Error()
		s.RetryAt = a.Clock.Now.Add(barredPause)
		a.Clock.WakeAt(s.RetryAt)
	}
	return r
}

// Barred says why an instance is not started, if the cause is rejected code. Otherwise it returns the empty text.
func (a *App) Barred() string {
	if !a.Slots.Any(func(s *Slot) bool { return s.Wanted && !s.Occupied() }) {
		return ""
	}
	return a.reading.barred
}

// Runnable returns the revision for a new process, given the code that is now in the current revision's folder.
// It refuses rejected code while an instance with the deployed code serves.
func (a *App) Runnable(code ipc.Code) (*revision.Revision, error) {
	current := a.Revision()
	changed := current.WithCode(code)
	if current.HasOwnFolder() && !a.isDoubted(changed) { // Other apps of the release may have built files there.
		code.Sources = ""
	}
	if a.isBarred(changed) {
		const barred = "no further instance starts while revision %d serves, as %s holds code that has not passed " +
			"its deploy, %s; put the old code and its build back, or mend it and run `gpm reload %s`"
		return nil, fmt.Errorf(barred, current.Number, current.Folder(), code, shell.Quote(a.Name()))
	}
	a.reading.barred = ""
	if !current.Code.Differs(code) {
		return current, nil
	}
	if !a.Proven { // The first revision has never run, so it takes the code that is there.
		a.ReplaceRevision(current, changed)
		return changed, nil
	}
	for _, known := range a.Revisions {
		if known.ChangedFrom == current.Number && !known.Code.Differs(code) {
			return known, nil
		}
	}
	changed.ChangedFrom = current.Number
	a.record(changed, "changed files", ipc.NotDeployed)
	a.Touch()
	const overwritten = "the code of revision %d has been overwritten, so what starts now is revision %d, with %s"
	a.Tell(events.Warning(overwritten, current.Number, changed.Number, code))
	return changed, nil
}

// isBarred reports whether code must not start: it is in doubt, and an instance with the deployed code still serves.
func (a *App) isBarred(r *revision.Revision) bool { return a.isDoubted(r) && a.ServesDeployedCode() }

// isDoubted reports whether a revision's code is rejected, or is still on trial.
// After a failed deploy in place, all code but the deployed code is in doubt: the old checkout may be back while its
// build is not.
func (a *App) isDoubted(r *revision.Revision) bool {
	current := a.Revision()
	if r.SameRelease(current) {
		return false
	}
	onTrial := a.incoming != nil && r.SameRelease(a.incoming)
	last := a.History.Last()
	failed := a.Revisions[last.Revision]
	failedInPlace := last.Outcome == ipc.Failed && failed.Layout.Root == current.Layout.Root &&
		!failed.SameRelease(current)
	hasOtherFiles := r.Code.Checksum() != current.Code.Checksum() // A revert has a new commit, and the old files.
	return onTrial || a.Rejections.of(r) != nil || failedInPlace && hasOtherFiles
}

// ServesDeployedCode reports whether a healthy instance runs the code of the current revision.
func (a *App) ServesDeployedCode() bool {
	return a.Processes.Any(func(p *Process) bool {
		return p.Serving() && !p.Unhealthy && p.Revision.SameRelease(a.Revision())
	})
}
