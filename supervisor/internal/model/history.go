package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
)

const longestHistory = 10

// History is an app's last deploys, oldest first.
type History []ipc.Attempt

// Last is zero if there is none.
func (h History) Last() ipc.Attempt {
	if len(h) == 0 {
		return ipc.Attempt{}
	}
	return h[len(h)-1]
}

func (h History) with(attempt ipc.Attempt) History {
	if h = append(slices.Clone(h), attempt); len(h) <= longestHistory {
		return h
	}
	// Failures make room first, so that no run of them leaves nothing to roll back to.
	failed := func(old ipc.Attempt) bool { return old.Outcome == ipc.Failed }
	oldest := max(slices.IndexFunc(h[:longestHistory-2], failed), 0)
	return slices.Delete(h, oldest, oldest+1)
}

func (h History) concluded(err error) History {
	h = slices.Clone(h)
	last := &h[len(h)-1]
	if last.Outcome, last.Error, last.Output = ipc.Deployed, "", ""; err != nil {
		failure := events.Failure("", err)
		last.Outcome, last.Error = ipc.Failed, failure.Message
		last.Output = strings.Join(excerpt(failure.Output), "\n")
	}
	return h
}

// Condemns reports whether the last that is known of a release is that it failed, or was rolled back from.
func (h History) Condemns(release string) (condemned bool) {
	running := ""
	for _, attempt := range h {
		switch deployed := attempt.Outcome == ipc.Deployed; {
		case attempt.Release == release && attempt.Outcome != ipc.Underway:
			condemned = !deployed
		case deployed && running == release:
			condemned = attempt.Cause == string(ipc.Rollback)
		}
		if attempt.Outcome == ipc.Deployed {
			running = attempt.Release
		}
	}
	return condemned
}

// Attempt enters a revision in the history, and numbers it if it is new. What it returns takes that back.
func (a *App) Attempt(next *revision.Revision, cause string) (withdraw func()) {
	history, latest, revisions := a.History, a.Latest, maps.Clone(a.Revisions)
	if next.Number == 0 {
		a.Latest++
		next.Number, a.Revisions[a.Latest] = a.Latest, next
	}
	a.History = a.History.with(ipc.Attempt{
		Revision: next.Number, Time: a.Clock.Now, Cause: cause, Release: next.Folder(), Outcome: ipc.Underway,
	})
	return func() { a.History, a.Latest, a.Revisions = history, latest, revisions }
}

// Built puts a revision in the place of the one that its build began with.
func (a *App) Built(unbuilt, built *revision.Revision) {
	built.Number = unbuilt.Number
	a.Revisions[built.Number] = built
	a.Touch()
}

// Conclude sets the outcome of the last attempt, which counts as a reload unless it added the app.
func (a *App) Conclude(err error, added bool) {
	if a.History, a.Skipped = a.History.concluded(err), false; !added {
		counts := map[ipc.Outcome]int{}
		maps.Copy(counts, a.Reloads)
		counts[a.History.Last().Outcome]++
		a.Reloads = counts
	}
}

// abandonAttempt concludes one that its daemon could not.
func (d *Durable) abandonAttempt(cause Cause) {
	switch last := d.History.Last(); {
	case last.Outcome != ipc.Underway:
	case last.Revision == d.Current && d.Proven:
		d.History = d.History.concluded(nil)
	default:
		d.History = d.History.concluded(errors.New(string(cause)))
	}
}

// Earlier finds where a rollback goes.
// Without a number, that is what ran before the current revision first did, so that each rollback goes further back.
func (a *App) Earlier(number int) (*revision.Revision, error) {
	var deployed []int
	for _, old := range a.History {
		if old.Outcome == ipc.Deployed {
			deployed = append(deployed, old.Revision)
		}
	}
	lists := "`gpm history " + shell.Quote(a.Name()) + "` lists"
	switch at := slices.Index(deployed, cmp.Or(a.Revision().CopyOf, a.Current)); {
	case (number == 0 || number == a.Current) && a.Mixed():
		number = a.Current
	case number == 0 && at < 1:
		return nil, fmt.Errorf("no revision is on record before %d; %s them", a.Current, lists)
	case number == 0:
		number = deployed[at-1]
	case number == a.Current:
		return nil, fmt.Errorf("it runs revision %d already; %s the others", number, lists)
	case !slices.Contains(deployed, number):
		return nil, fmt.Errorf("revision %d never deployed, or is no longer on record; %s those that are",
			number, lists)
	}
	return a.Revisions[number], nil
}
