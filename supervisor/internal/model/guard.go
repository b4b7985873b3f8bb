package model

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// Rules say how a reload is guarded.
type Rules struct {
	Steps     ipc.Shares   `json:"Steps,omitempty"`
	StepTime  ipc.Duration `json:"StepTime,omitempty"` // zero for until it is promoted
	Check     string       `json:"Check,omitempty"`
	Probation ipc.Duration `json:"Probation,omitempty"`
}

// RulesOf returns those of a spec.
func RulesOf(spec *ipc.Spec) Rules {
	return Rules{spec.Canary, spec.CanaryTime, string(spec.CanaryCheck), spec.Probation}
}

// Compares reports whether old and new must serve side by side.
func (r Rules) Compares() bool { return len(r.Steps) > 0 || r.Probation > 0 }

// TrialMode is what a trial asks of a process. The values are those of the child channel.
type TrialMode string

// The modes.
const (
	// Watch has the process report its requests at once.
	Watch TrialMode = "watch"
	// Mix also ends each connection soon, so that its client is shared out again.
	Mix TrialMode = "mix"
	// Leave ends each connection at its next answer.
	Leave TrialMode = "leave"
)

// Stage is where the present step of a trial stands.
type Stage string

// The stages, in their order.
const (
	// Starting waits for the newcomers that the step needs.
	Starting Stage = "starting"
	// Watching gives the newcomers the step's share of the traffic.
	Watching Stage = "watching"
	// Comparing gives most of the traffic back to the standbys, as errors have risen on probation.
	Comparing Stage = "comparing"
	// Extended lengthens a short step in which the newcomers have answered nothing.
	Extended Stage = "extended"
	// Judging waits for the verdict on the step.
	Judging Stage = "judging"
	// Voting follows the last step of an atomic reload, and waits for the other apps.
	Voting Stage = "voting"
	// Passed is the end.
	Passed Stage = "passed"
)

// Guard is the trial of a guarded reload. The newcomers serve while they are on trial, and all old instances stay.
// So to end the newcomers undoes the reload. A new daemon does that, unless the trial is Held.
type Guard struct {
	Rules
	Revision    int  `json:"Revision"`
	Count       int  `json:"Count"`
	AcceptPorts bool `json:"AcceptPorts,omitempty"`

	// Step counts the Steps that have passed. After those comes the probation.
	Step  int   `json:"Step,omitempty"`
	Stage Stage `json:"Stage,omitempty"`
	// Until is when the stage's time is up.
	Until time.Time `json:"Until,omitzero"`
	// Percent is the newcomers' share. At 100 the old instances stand by.
	Percent int `json:"Percent"`
	// Held is set while the trial waits for an operator, and no command waits for the trial.
	Held bool `json:"Held,omitempty"`
	// Decision is an operator's promote or abort that the rollout has yet to act on.
	Decision ipc.Verb `json:"-"`
}

// OpenGuard begins with no traffic for the newcomers.
func (a *App) OpenGuard(guard Guard) {
	guard.Stage = Starting
	a.Guard = &guard
}

// CloseGuard comes before the newcomers are promoted.
func (a *App) CloseGuard() { a.Guard = nil }

// isBesideTrial reports whether a rollout of a revision is gpm's upkeep of the old instances during a trial.
func (a *App) isBesideTrial(r *revision.Revision) bool {
	return a.Guard != nil && a.Guard.Revision != r.Number
}

// InLastStep reports whether the steps of the canary are over.
func (g *Guard) InLastStep() bool { return g.Step >= len(g.Steps) }

// Share is the newcomers' share in the present step.
func (g *Guard) Share() int {
	if g.InLastStep() {
		return 100
	}
	return int(g.Steps[g.Step])
}

// Span is the length of the present step. It is zero for a step that waits for an operator, or for the other apps.
func (g *Guard) Span() time.Duration {
	if g.InLastStep() {
		return time.Duration(g.Probation)
	}
	return time.Duration(g.StepTime)
}

// Enter moves on to a stage.
func (g *Guard) Enter(stage Stage) { g.Stage = stage }

// EnterUntil moves on to a stage that has a time.
func (g *Guard) EnterUntil(stage Stage, until time.Time) { g.Stage, g.Until = stage, until }

// Steer sets the newcomers' share.
func (g *Guard) Steer(percent int) { g.Percent = percent }

// Hold waits for an operator.
func (g *Guard) Hold() { g.Held = true }

// Decide takes a promote or an abort. An abort stands.
func (g *Guard) Decide(verb ipc.Verb) {
	if g.Held = false; g.Decision != ipc.Abort {
		g.Decision = verb
	}
}

// Promoted reports whether an operator has ended the present step.
func (g *Guard) Promoted() bool { return g.Decision == ipc.Promote }

// NextStep follows a step that has passed. It uses up the operator's promote.
func (g *Guard) NextStep() {
	if g.Promoted() {
		g.Decision = ""
	}
	g.Step++
	g.Stage = Starting
}

// IsHeld is false for no guard.
func (g *Guard) IsHeld() bool { return g != nil && g.Held }

// OnProbation reports whether the newcomers have all the traffic. It is false for no guard.
func (g *Guard) OnProbation() bool { return g != nil && g.Percent == 100 }

// Describe is nil for no guard.
func (g *Guard) Describe() *ipc.Trial {
	if g == nil {
		return nil
	}
	return &ipc.Trial{Revision: g.Revision, Percent: g.Percent, Held: g.Held}
}

func (p *Process) isCanary() bool { return p.Trial && p.Serving() }

// followGuard tells each process that serves what the trial asks of it.
func (a *App) followGuard() {
	mixing := a.Guard != nil && a.Processes.Any((*Process).isCanary)
	for _, p := range a.Processes {
		var mode TrialMode
		switch {
		case !mixing:
		case !a.Guard.OnProbation():
			mode = Mix
		case p.Trial:
			mode = Watch
		default:
			mode = Leave
		}
		if p.Serving() && p.mode != mode {
			p.mode = mode
			a.do(SetMode{p, mode})
		}
	}
}
