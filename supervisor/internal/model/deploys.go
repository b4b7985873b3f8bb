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

// Deploys is a snapshot of the revisions that an app has run, from which a rollback chooses.
// It shares no mutable data with the app.
type Deploys struct {
	Current *revision.Revision
	// Mixed is set if some instance runs a revision other than Current.
	Mixed bool

	history    History
	revisions  map[int]*revision.Revision
	rejections Rejections
}

// Deploys returns a snapshot of the app's deploys.
func (a *App) Deploys() Deploys {
	return Deploys{a.Revision(), a.Mixed(), a.History, maps.Clone(a.Revisions), a.Rejections}
}

// History lists the history's entries, each with the fingerprint of its code.
func (d Deploys) History() []ipc.Attempt {
	history := slices.Clone(d.history)
	for i := range history {
		history[i].Code = d.revisions[history[i].Revision].Code
	}
	return history
}

// Last returns the last deploy.
func (d Deploys) Last() ipc.Attempt { return d.history.Last() }

// Rejection says why a revision's release must not come back by accident. It returns nil if the release is not
// rejected.
func (d Deploys) Rejection(r *revision.Revision) *Rejection {
	if r.SameRelease(d.Current) {
		return nil
	}
	return d.rejections.of(r)
}

// RejectionOfFolder is like Rejection, for a revision of another app. The fingerprints of two apps cover different
// files, so it compares only the folder and the commit.
func (d Deploys) RejectionOfFolder(r *revision.Revision) *Rejection {
	for _, rejection := range d.rejections {
		sameCommit := rejection.Code.Commit == r.Code.Commit
		if rejection.Folder == r.Folder() && rejection.Folder != d.Current.Folder() && sameCommit {
			return &rejection
		}
	}
	return nil
}

// HasRolledBack reports whether an operator has rolled back from any release on record.
func (d Deploys) HasRolledBack() bool {
	return slices.ContainsFunc(d.rejections, func(r Rejection) bool { return r.Reason == RolledBack })
}

// Has reports whether a revision is on record.
func (d Deploys) Has(number int) bool { return d.revisions[number] != nil }

// Deployed lists the revisions that have deployed, oldest deploy first. A revision may be listed twice.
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

// Earlier returns the target of a rollback: the revision with that number, or the previous revision if number is 0.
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

// previous returns the revision that ran before the current revision first ran, so each rollback goes further back.
// It skips revisions that equal the current revision, such as a restart makes, unless no other revision is left.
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

// InRelease returns the last revision that deployed a release. name is the release's folder or its commit.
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
