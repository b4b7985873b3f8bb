package model

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
)

// Effect is something to do once the state that calls for it is stored: an [events.Notice], or one of the types below.
type Effect any

type (
	// Spawn starts a process.
	Spawn struct{ *Process }
	// ReadCode reads the code in a revision's folder, and answers with [App.CodeRead].
	ReadCode struct{ *revision.Revision }
	// RequirePort tells a process that is starting where its siblings listen.
	RequirePort struct {
		*Process
		Addresses string
	}
	// FinishRequests is a [Drain] that waits for the requests in flight alone, and not for other connections.
	FinishRequests struct {
		*Process
		By time.Time
	}
	// Serve tells it that it has traffic.
	Serve struct{ *Process }
	// Drain has it finish its connections. A later one has an earlier deadline.
	Drain struct {
		*Process
		By time.Time
	}
	// Stop asks its tree to exit, unless Asked, and kills what is left at the deadline.
	Stop struct {
		*Process
		By    time.Time
		Asked bool
		Spec  *ipc.Spec // says how to ask
	}
	// SignalConfig sends it config_signal.
	SignalConfig struct{ *Process }
	// SetMode tells it what a trial asks of it.
	SetMode struct {
		*Process
		Mode TrialMode
	}
	// Occupy means that it fills its slot now, so the pid file is its own.
	Occupy struct{ *Process }
	// Crashed is an end that no operator has asked for. Its alerts follow it.
	Crashed struct {
		ipc.Incident
		Started time.Time
		Before  *ipc.Vitals
	}
	// Forget means that it is no longer listed.
	Forget struct{ *Process }
)

// Outbox holds effects, in order.
type Outbox struct{ effects []Effect }

// Tell adds a notice.
func (o *Outbox) Tell(n events.Notice) { o.do(n) }

// TakeEffects empties the outbox.
func (o *Outbox) TakeEffects() []Effect {
	effects := o.effects
	o.effects = nil
	return effects
}

func (o *Outbox) do(effect Effect) { o.effects = append(o.effects, effect) }

func (o *Outbox) tellOf(p *Process, n events.Notice) { o.Tell(n.From(p.Index, p.Root.PID, p.Number)) }
