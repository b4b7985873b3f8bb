package model

import "gpm/ipc"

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

// Guard is a rollout whose newcomers serve while they are on trial, and whose old instances all stay.
// So it is undone by ending the newcomers, which is what any new daemon does, unless it is Held.
type Guard struct {
	Rules
	Revision    int  `json:"Revision"`
	Count       int  `json:"Count"`
	AcceptPorts bool `json:"AcceptPorts,omitempty"`
	// Percent is the newcomers' share. At 100 the old instances stand by.
	Percent int `json:"Percent"`
	// Held is set while it waits for an operator, and no command waits for it.
	Held bool `json:"Held,omitempty"`
	// Decision is an operator's promote or abort that the rollout has yet to act on.
	Decision ipc.Verb `json:"-"`
}

// OpenGuard begins with no traffic for the newcomers.
func (a *App) OpenGuard(guard Guard) { a.Guard = &guard }

// CloseGuard comes before the newcomers are promoted.
func (a *App) CloseGuard() { a.Guard = nil }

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

// NextStep uses that up.
func (g *Guard) NextStep() {
	if g.Promoted() {
		g.Decision = ""
	}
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
