package ipc

import (
	"fmt"
	"slices"
	"time"
)

// Troubles says what is wrong with an app now, the worst first. It needs AppQuery.Connections to know of crashes.
func (a App) Troubles(now time.Time) []string {
	return slices.Concat(a.instanceTroubles(), a.pastTroubles(now), a.serviceTroubles(now))
}

func (a App) instanceTroubles() (troubles []string) {
	for _, i := range a.Totals() {
		who, last := fmt.Sprint("instance ", i.Index), ""
		if i.Index < 0 {
			who = "the proxy"
		}
		if i.LastExit != nil {
			last = "; it " + i.LastExit.String()
		}
		switch failed := i.LastExit != nil && i.Unstable > 0 && !i.LastExit.Stopped; {
		case i.Status == Errored:
			troubles = append(troubles, who+" has been given up on"+last)
		case i.Status == Waiting:
			troubles = append(troubles, who+" is down, and waits to restart"+last)
		case i.Status == Unhealthy:
			troubles = append(troubles, who+" is unhealthy: "+i.HealthError)
		case failed && (i.Status == Scheduled || i.Status == Stopped):
			troubles = append(troubles, "its last run has failed"+last)
		}
	}
	return troubles
}

func (a App) pastTroubles(now time.Time) (troubles []string) {
	const mostExits = 10
	isOld := func(exit Incident) bool { return now.Sub(exit.Time) > time.Hour || exit.Revision > a.Revision }
	switch recent := len(slices.DeleteFunc(slices.Clone(a.Exits), isOld)); {
	case recent == 1:
		troubles = append(troubles, "it has crashed once in the last hour")
	case recent >= mostExits:
		troubles = append(troubles, fmt.Sprintf("it has crashed at least %d times in the last hour", recent))
	case recent > 1:
		troubles = append(troubles, fmt.Sprintf("it has crashed %d times in the last hour", recent))
	}
	if n := len(a.History); n > 0 && a.History[n-1].Outcome == Failed {
		last := a.History[n-1]
		troubles = append(troubles, fmt.Sprintf("revision %d has failed to deploy: %s", last.Revision, last.Error))
	}
	return troubles
}

func (a App) serviceTroubles(now time.Time) (troubles []string) {
	const tolerated = 0.01
	var rate, failing float64
	for _, i := range a.Instances {
		if i.Requests != nil {
			rate, failing = rate+i.Requests.Rate, failing+i.Requests.ErrorRate
		}
	}
	if failing > tolerated*rate {
		troubles = append(troubles, fmt.Sprintf("%.0f%% of its requests fail", 100*failing/rate))
	}
	if a.IsOverdue(now) {
		troubles = append(troubles, fmt.Sprintf("it has not succeeded for over %s", a.Spec.OverdueAfter))
	}
	if a.Paused {
		troubles = append(troubles, "it is paused, so its requests wait; `gpm resume` lets them through")
	}
	if a.LogError != "" {
		troubles = append(troubles, "log lines are being lost: "+a.LogError)
	}
	return troubles
}

// IsOverdue reports whether a scheduled job has had no success for overdue_after, or else none since its deploy.
func (a App) IsOverdue(now time.Time) bool {
	since := a.LastSuccess
	if since.IsZero() && len(a.History) > 0 {
		since = a.History[len(a.History)-1].Time
	}
	scheduled := slices.ContainsFunc(a.Instances, func(i Instance) bool { return !i.NextRun.IsZero() })
	return scheduled && a.Spec.OverdueAfter > 0 && now.Sub(since) >= time.Duration(a.Spec.OverdueAfter)
}
