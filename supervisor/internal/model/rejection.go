package model

import (
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

const mostRejections = 32

// Reason is why a release has been rejected.
type Reason string

// The reasons for a rejection.
const (
	// Failed means that the release's deploy failed. The cause may be mended, so a reload may try the release again.
	Failed Reason = "failed"
	// RolledBack means that an operator has rolled back from the release.
	RolledBack Reason = "rolled back"
)

// Rejection is a release that must not come back by accident. Changed code is a new release.
type Rejection struct {
	Folder string   `json:"Folder"`
	Code   ipc.Code `json:"Code,omitzero"`
	Reason Reason   `json:"Reason"`
}

// Describe names the release, and says why it is rejected. running is the folder in which the app runs now.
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

// Rejections lists an app's rejected releases, oldest first.
// The list is kept apart from the history, as a few restarts would push a failure out of the history.
type Rejections []Rejection

func (rs Rejections) of(r *revision.Revision) *Rejection {
	if at := slices.IndexFunc(rs, func(rejection Rejection) bool { return rejection.matches(r) }); at >= 0 {
		return &rs[at]
	}
	return nil
}

// Without returns a new list that lacks the release of a revision.
func (rs Rejections) Without(r *revision.Revision) Rejections {
	matches := func(rejection Rejection) bool { return rejection.matches(r) }
	return slices.DeleteFunc(append(Rejections{}, rs...), matches)
}

// With returns a new list that ends with the release of a revision.
func (rs Rejections) With(r *revision.Revision, reason Reason) Rejections {
	return tail(append(rs.Without(r), Rejection{r.Folder(), r.Code, reason}), mostRejections)
}

// Reject remembers that a revision's release is rejected, and retires the processes that run its code by accident.
// It does nothing for the current release, or before any revision has deployed.
func (a *App) Reject(r *revision.Revision, reason Reason) {
	if !a.Proven || r.SameRelease(a.Revision()) {
		return
	}
	a.Rejections = a.Rejections.With(r, reason)
	for _, p := range a.Processes {
		if p.Live() && p.Revision.ChangedFrom != 0 && a.isBarred(p.Revision) {
			p.slot.RetryAt = a.Clock.Now
			a.Retire(p, RolloutFailed, StopDrain)
		}
	}
}
