package rollout

import (
	"time"

	"gpm/ipc/shell"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/rollout/judge"
)

// Each pass advances a trial through the stages that only wait: for time, for an operator or for evidence.

const (
	// firstLook is how long the command watches a canary that has no canary_time, before the command returns.
	firstLook = 2 * time.Second
	// If errors or delays rise on probation, the newcomers keep this share while they are compared with the standbys.
	suspectPercent = 25
	// The comparison goes on for one round after another, until the newcomers have had enough requests.
	suspectRound = 2 * time.Second
)

// comparison is the state of the stage Comparing.
type comparison struct {
	roundEnds time.Time
	// answeredBefore is how many requests the newcomers had answered when the comparison began.
	answeredBefore int
}

// advanceTrial moves the trial on, if the present stage is over.
func (r *rollout) advanceTrial() {
	trial := r.app.Trial
	switch trial.Stage {
	case model.Watching:
		r.watch()
	case model.Comparing:
		r.compare()
	case model.Extended:
		if r.timeIsUp() {
			trial.Enter(model.Judging)
		}
	case model.Voting:
		if r.runner.transactionEnded() {
			trial.Enter(model.Passed)
		}
	}
}

// timeIsUp reports whether the stage's time has passed, or an operator has promoted the newcomers.
func (r *rollout) timeIsUp() bool {
	return r.app.Trial.Promoted() || r.app.Clock.Reached(r.app.Trial.Until)
}

// watch advances the stage Watching.
func (r *rollout) watch() {
	trial := r.app.Trial
	switch {
	case trial.InLastStep() && r.judge.Suspects():
		r.beginComparison()
	case !r.timeIsUp():
	case trial.Span() > 0 || trial.Promoted():
		r.endWatch()
	case !trial.Held && trial.Decision == "":
		name := shell.Quote(r.app.Name())
		const stays = "the canary stays, and is judged, until `gpm promote %s` or `gpm abort %s`"
		r.app.Tell(events.ToOperator(stays, name, name))
		r.runner.hold()
	}
}

// endWatch moves on to the verdict.
// If the newcomers have answered nothing in a short step, the step is extended first, because all of their requests may
// be hanging.
func (r *rollout) endWatch() {
	trial := r.app.Trial
	old, fresh := r.judge.Counts()
	missing := requests.Patience + time.Second - trial.Span()
	if old.Total() >= judge.Enough && fresh.Total() == 0 && missing > 0 && !trial.Promoted() {
		trial.EnterUntil(model.Extended, r.app.Clock.Now.Add(missing))
		r.app.Clock.WakeAt(trial.Until)
	} else {
		trial.Enter(model.Judging)
	}
}

// beginComparison gives the standbys some traffic back, as a probation has no old side to compare with.
func (r *rollout) beginComparison() {
	r.sayOnce("errors or delays have risen, so it is compared with the standbys")
	_, fresh := r.judge.Counts()
	r.comparison = comparison{r.app.Clock.Now.Add(suspectRound), fresh.Total()}
	r.steer(suspectPercent)
	r.app.Trial.Enter(model.Comparing)
	r.app.Clock.WakeAt(r.comparison.roundEnds)
}

// compare advances the stage Comparing.
func (r *rollout) compare() {
	if !r.app.Trial.Promoted() && !r.app.Clock.Reached(r.comparison.roundEnds) {
		return
	}
	_, fresh := r.judge.Counts()
	switch {
	case r.timeIsUp():
		r.steer(100)
		r.endWatch()
	case fresh.Total()-r.comparison.answeredBefore >= 2*judge.Enough:
		r.steer(100)
		r.app.Trial.Enter(model.Watching)
	default:
		r.comparison.roundEnds = r.app.Clock.Now.Add(suspectRound)
		r.app.Clock.WakeAt(r.comparison.roundEnds)
	}
}
