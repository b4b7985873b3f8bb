package model

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/revision"
)

// Deploys is what an app has run, and so where it can go back to. It shares nothing that changes.
type Deploys struct {
	Current *revision.Revision
	// Mixed is set if some instance runs another revision.
	Mixed bool

	history    History
	revisions  map[int]*revision.Revision
	rejections Rejections
}

// Deploys returns them as they are now.
func (a *App) Deploys() Deploys {
	return Deploys{a.Revision(), a.Mixed(), a.History, maps.Clone(a.Revisions), a.Rejections}
}

// History lists the entries, each with its code.
func (d Deploys) History() []ipc.Attempt {
	history := slices.Clone(d.history)
	for i := range history {
		history[i].Code = d.revisions[history[i].Revision].Code
	}
	return history
}

// Last is the last deploy.
func (d Deploys) Last() ipc.Attempt { return d.history.Last() }

// Rejection says why a revision's release must not come back by accident. It is nil for any other release.
func (d Deploys) Rejection(r *revision.Revision) *Rejection {
	if r.SameRelease(d.Current) {
		return nil
	}
	return d.rejections.of(r)
}

// RejectionOfFolder is for another app's revision, whose code is read from other files.
func (d Deploys) RejectionOfFolder(r *revision.Revision) *Rejection {
	for _, rejection := range d.rejections {
		sameCommit := rejection.Code.Commit == r.Code.Commit
		if rejection.Folder == r.Folder() && rejection.Folder != d.Current.Folder() && sameCommit {
			return &rejection
		}
	}
	return nil
}

// HasRolledBack reports whether any release is remembered as rolled back from.
func (d Deploys) HasRolledBack() bool {
	return slices.ContainsFunc(d.rejections, func(r Rejection) bool { return r.Reason == RolledBack })
}

// Has reports whether a revision is on record.
func (d Deploys) Has(number int) bool { return d.revisions[number] != nil }

// Deployed lists the revisions that have deployed, in the order in which they did. One may be listed twice.
func (d Deploys) Deployed() (deployed []*revision.Revision) {
	for _, old := range d.history {
		if old.Outcome == ipc.Deployed {
			deployed = append(deployed, d.revisions[old.Revision])
		}
	}
	return deployed
}

func (d Deploys) hint() string {
	return "`gpm history " + shell.Quote(d.Current.Spec.Name) + "` lists"
}

// Earlier finds where a rollback goes: to the revision with that number, or for 0 to the previous one.
func (d Deploys) Earlier(number int) (*revision.Revision, error) {
	switch {
	case (number == 0 || number == d.Current.Number) && d.Mixed:
		return d.Current, nil
	case number == 0:
		return d.previous()
	case number == d.Current.Number:
		return nil, fmt.Errorf("it runs revision %d already; %s the others", number, d.hint())
	case !slices.Contains(d.Deployed(), d.revisions[number]):
		const unknown = "revision %d never deployed, or is no longer on record; %s those that are"
		return nil, fmt.Errorf(unknown, number, d.hint())
	}
	return d.revisions[number], nil
}

// previous is what ran before the current revision first did, so that each rollback goes further back.
// It passes over the revisions that a restart has made, which would change nothing, unless there is no other.
func (d Deploys) previous() (*revision.Revision, error) {
	deployed := d.Deployed()
	firstRun := func(r *revision.Revision) int {
		if at := slices.Index(deployed, d.revisions[r.Origin()]); at >= 0 {
			return at
		}
		return slices.Index(deployed, r)
	}
	var same *revision.Revision
	for at := firstRun(d.Current); at > 0; at = min(at-1, firstRun(deployed[at-1])) {
		earlier := deployed[at-1]
		switch {
		case d.Rejection(earlier) != nil:
		case len(d.Current.Changes(earlier)) > 0:
			return earlier, nil
		case same == nil:
			same = earlier
		}
	}
	if same == nil || d.HasRolledBack() {
		return nil, fmt.Errorf("no revision is on record before %d to go back to; %s them", d.Current.Number, d.hint())
	}
	return same, nil
}

// InRelease returns the last revision that deployed a release, which is named by its folder or its commit.
func (d Deploys) InRelease(name string) (found *revision.Revision, _ error) {
	const shortestCommit = 4
	for _, r := range d.Deployed() {
		isCommit := len(name) >= shortestCommit && strings.HasPrefix(r.Code.Commit, strings.ToLower(name))
		if !isCommit && r.Folder() != name && filepath.Base(r.Folder()) != name {
			continue
		}
		if found != nil && found.Folder() != r.Folder() && (!isCommit || found.Code.Commit != r.Code.Commit) {
			const ambiguous = "%q may be %s or %s; give the whole path, or a revision's number"
			return nil, fmt.Errorf(ambiguous, name, found.Folder(), r.Folder())
		}
		found = r
	}
	if found == nil {
		return nil, fmt.Errorf("no revision on record has deployed the release %q; %s those that have", name, d.hint())
	}
	return found, nil
}
