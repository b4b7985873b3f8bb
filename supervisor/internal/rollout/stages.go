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
	// firstLook is how long the command stays for a canary that has no time of its own.
	firstLook = 2 * time.Second
	// On suspicion, the newcomers keep this share while they are compared with the standbys.
	suspectPercent = 25
	// The comparison goes on for one round after another, until the newcomers have had enough requests.
	suspectRound = 2 * time.Second
)

// comparison is what the stage Comparing remembers.
type comparison struct {
	roundEnds time.Time
	// answeredBefore is how many requests the newcomers had answered when it began.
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

// timeIsUp also holds once an operator has promoted the newcomers.
func (r *rollout) timeIsUp() bool {
	return r.app.Trial.Promoted() || r.app.Clock.Reached(r.app.Trial.Until)
}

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
		r.app.Tell(events.ToOperator("the canary stays, and is judged, until `gpm promote %s` or `gpm abort %s`", name, name))
		r.runner.hold()
	}
}

// endWatch lengthens a short step in which the newcomers have answered nothing, as their clients may all be waiting.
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
