package model

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
)

const longestHistory = 10

// History is an app's last deploys, oldest first.
type History []ipc.Attempt

// Last is the last deploy, or zero if there is none.
func (h History) Last() ipc.Attempt {
	if at := h.lastDeploy(); at >= 0 {
		return h[at]
	}
	return ipc.Attempt{}
}

func (h History) lastDeploy() int {
	at := len(h) - 1
	for at >= 0 && h[at].Outcome == ipc.NotDeployed {
		at--
	}
	return at
}

// record adds an entry to the history. A full history drops the entry that a rollback needs least,
// so that no run of failures or restarts leaves nothing to go back to.
func (a *App) record(r *revision.Revision, cause string, outcome ipc.Outcome) {
	if r.Number == 0 {
		a.Latest++
		r.Number, a.Revisions[a.Latest] = a.Latest, r
	}
	entry := ipc.Attempt{Revision: r.Number, Time: a.Clock.Now, Cause: cause, Release: r.Folder(), Outcome: outcome}
	a.History = append(slices.Clone(a.History), entry)
	if len(a.History) > longestHistory {
		at := a.leastNeeded()
		a.History = slices.Delete(a.History, at, at+1)
	}
}

// leastNeeded returns the index of the oldest entry that never deployed.
// Without one, it takes the oldest entry that the next one repeats, or else the oldest of all.
func (a *App) leastNeeded() int {
	older := a.History[:longestHistory-2]
	neverRan := func(old ipc.Attempt) bool { return old.Outcome == ipc.Failed || old.Outcome == ipc.NotDeployed }
	if at := slices.IndexFunc(older, neverRan); at >= 0 {
		return at
	}
	for at, old := range older {
		next := a.History[at+1]
		if next.Outcome == ipc.Deployed && a.Revisions[old.Revision].SameRelease(a.Revisions[next.Revision]) {
			return at
		}
	}
	return 0
}

func (h History) concluded(err error) History {
	h = slices.Clone(h)
	last := &h[h.lastDeploy()]
	if last.Outcome, last.Error, last.Output = ipc.Deployed, "", ""; err != nil {
		failure := events.Failure("", err)
		last.Outcome, last.Error = ipc.Failed, failure.Message
		last.Output = strings.Join(excerpt(failure.Output), "\n")
	}
	return h
}

// Attempt enters a revision in the history, and numbers it if it is new. What it returns takes that back.
func (a *App) Attempt(next *revision.Revision, cause string) (withdraw func()) {
	history, latest, revisions := a.History, a.Latest, maps.Clone(a.Revisions)
	a.record(next, cause, ipc.Underway)
	return func() {
		a.History = history
		maps.Copy(a.Revisions, revisions)
		if a.Latest == next.Number && next.Number > latest {
			a.Latest = latest
			delete(a.Revisions, next.Number)
		}
	}
}

// ReplaceRevision puts a revision in the place of the one that its build began with.
func (a *App) ReplaceRevision(unbuilt, built *revision.Revision) {
	built.Number = unbuilt.Number
	a.Revisions[built.Number] = built
	a.Touch()
}

// Conclude sets the outcome of the last attempt, which counts as a reload unless it added the app.
func (a *App) Conclude(err error, added bool) {
	a.conclude(err)
	a.LastReload = Changed
	if !added {
		counts := map[ipc.Outcome]int{}
		maps.Copy(counts, a.Reloads)
		counts[a.History.Last().Outcome]++
		a.Reloads = counts
	}
}

// conclude also remembers a release that has failed, and forgets that of one which has deployed.
func (a *App) conclude(err error) {
	a.History = a.History.concluded(err)
	last := a.History.Last()
	if r := a.Revisions[last.Revision]; err == nil {
		a.Rejections = a.Rejections.without(r)
	} else if last.Cause != string(ipc.Rollback) && a.Rejections.of(r) == nil {
		a.Reject(r, Failed)
	}
}

// abandonAttempt concludes one that its daemon could not.
func (a *App) abandonAttempt(cause Cause) {
	a.migrateRejections()
	switch last := a.History.Last(); {
	case last.Outcome != ipc.Underway:
	case last.Revision == a.Current && a.Proven:
		a.conclude(nil)
	default:
		a.conclude(errors.New(string(cause)))
	}
}
