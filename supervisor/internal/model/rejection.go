package model

import (
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

const mostRejections = 32

// Reason is why a release has been left.
type Reason string

// The reasons.
const (
	// Failed is a release whose deploy did not succeed. Its cause may be mended, so a reload may try it again.
	Failed Reason = "failed"
	// RolledBack is a release that an operator has rolled back from.
	RolledBack Reason = "rolled back"
)

// Rejection is a release that must not come back by accident. Changed code is a new release.
type Rejection struct {
	Folder string   `json:"Folder"`
	Code   ipc.Code `json:"Code,omitzero"`
	Reason Reason   `json:"Reason"`
}

// Describe names the release for an app that runs in a folder, and says what has become of the release.
func (r Rejection) Describe(running string) string {
	release := r.Folder
	if r.Folder == running {
		release = fmt.Sprintf("the code in %s, %s,", r.Folder, r.Code)
	}
	if r.Reason == RolledBack {
		return release + " was rolled back from"
	}
	return release + " has failed to deploy"
}

func (r Rejection) matches(other *revision.Revision) bool {
	return r.Folder == other.Folder() && !r.Code.Differs(other.Code)
}

// Rejections outlast the history, which a few restarts push out. The oldest comes first.
type Rejections []Rejection

func (rs Rejections) of(r *revision.Revision) *Rejection {
	if at := slices.IndexFunc(rs, func(rejection Rejection) bool { return rejection.matches(r) }); at >= 0 {
		return &rs[at]
	}
	return nil
}

func (rs Rejections) without(r *revision.Revision) Rejections {
	return slices.DeleteFunc(append(Rejections{}, rs...), func(rejection Rejection) bool { return rejection.matches(r) })
}

// Reject remembers the release of a revision, unless the app has no other to stay on.
func (a *App) Reject(r *revision.Revision, reason Reason) {
	if !a.Proven || r.SameRelease(a.Revision()) {
		return
	}
	a.Rejections = tail(append(a.Rejections.without(r), Rejection{r.Folder(), r.Code, reason}), mostRejections)
	for _, p := range a.Processes {
		if p.Live() && p.Revision.ChangedFrom != 0 && a.isBarred(p.Revision) {
			p.slot.RetryAt = a.Clock.Now
			a.Retire(p, RolloutFailed, StopDrain)
		}
	}
}

// migrateRejections takes them from the history of an app that was stored before gpm kept them.
func (a *App) migrateRejections() {
	if a.Rejections != nil {
		return
	}
	a.Rejections = Rejections{}
	var running *revision.Revision
	for _, attempt := range a.History {
		r := a.Revisions[attempt.Revision]
		switch {
		case attempt.Outcome == ipc.Failed:
			a.Reject(r, Failed)
		case attempt.Outcome == ipc.Deployed:
			if running != nil && attempt.Cause == string(ipc.Rollback) && r.Origin() < running.Origin() {
				a.Reject(running, RolledBack)
			}
			a.Rejections, running = a.Rejections.without(r), r
		}
	}
}
