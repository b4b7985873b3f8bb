package model

import (
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model/fallback"
	"gpm/supervisor/internal/model/readiness"
	"gpm/supervisor/internal/sockets/addr"
)

// Event is what has happened to a process: an [events.Notice], new [Findings], or one of the types below.
type Event any

type (
	// Spawned is the first event of a process that runs.
	Spawned struct {
		Root    Root
		Started time.Time
	}
	// SpawnFailed is the only event of one that does not.
	SpawnFailed struct{ Err error }
	// Caveat is one that has come up while it serves.
	Caveat string
	// Unfit means that it lacks something at listen_timeout, or that no wait would help.
	Unfit struct {
		Findings
		Why    string
		Output []string
	}
	// Exited is the end of its first process. Descendants may still be there.
	Exited struct {
		Findings
		Exit   ipc.Exit
		Output []string
		Before *ipc.Vitals
	}
	// Drained ends the [Drain] with that deadline.
	Drained struct {
		By   time.Time
		Open int
	}
	// Killed comes before SIGKILL.
	Killed struct{ Survivor Survivor }
	// Stuck means that SIGKILL has not helped.
	Stuck struct{ Survivor Survivor }
	// Gone is the last event: nothing of its tree is left.
	Gone struct{}
)

// Survivor is a process that has outlasted a signal.
type Survivor struct {
	PID  int
	Name string
}

// Findings are all that is known of a live process. Those that a new daemon could not find again are stored.
type Findings struct {
	SaidReady   bool           `json:"SaidReady,omitempty"`
	BindsItself bool           `json:"BindsItself,omitempty"` // the preload has said so
	Bound       []addr.Address `json:"Bound,omitempty"`       // where it listens on sockets of its own
	OwnPaths    []addr.Address `json:"OwnPaths,omitempty"`    // its own Unix sockets, if it has no port
	Settling    bool           `json:"Settling,omitempty"`    // it may yet open more ports
	Incomplete  bool           `json:"Incomplete,omitempty"`  // and gpm still waits for one of them
	Sickness    string         `json:"Sickness,omitempty"`    // why its last health check failed
	Unhealthy   bool           `json:"Unhealthy,omitempty"`
	PrivatePort uint16         `json:"PrivatePort,omitempty"` // its $PORT behind a proxy
	Backend     string         `json:"Backend,omitempty"`     // where the proxy reaches it
	Snapshot    Snapshot       `json:"Snapshot,omitzero"`

	Ready       bool              `json:"-"`
	Unproven    bool              `json:"-"` // only time can make it ready
	DiedOfCheck bool              `json:"-"` // it has exited just after the test connection
	Listens     bool              `json:"-"`
	Addresses   []addr.Address    `json:"-"` // as its clients know them
	Fixed       []addr.Address    `json:"-"` // those that the kernel has not chosen
	Verdict     readiness.Verdict `json:"-"`
	Clues       fallback.Clues    `json:"-"`
	Refusal     string            `json:"-"` // why it was last denied a socket
	Unreachable string            `json:"-"` // where the clients of its predecessor do not reach it
	Warnings    []string          `json:"-"` // its caveats, once it is ready
	Node        string            `json:"-"` // the version that its preload has named
	Counts      bool              `json:"-"` // and that counts its requests
	Unsteered   bool              `json:"-"` // it accepts from a socket that all instances share
	Excess      ipc.Size          `json:"-"` // its memory, if that is over max_memory_restart
}

// Handle decides what an event means in the phase that the process is in. One that comes too late is dropped.
func (a *App) Handle(p *Process, event Event) {
	if p.gone {
		return
	}
	switch e := event.(type) {
	case events.Notice:
		a.tellOf(p, e)
	case Caveat:
		if !slices.Contains(p.Caveats, string(e)) {
			p.Caveats, p.arisen = append(slices.Clip(p.Caveats), string(e)), append(p.arisen, string(e))
			a.tellOf(p, events.Warning("%s", e))
		}
	case Spawned:
		if p.Root, p.Started = e.Root, e.Started; !p.OnTrial {
			a.do(Occupy{p})
		}
	case SpawnFailed:
		a.spawnFailed(p, e.Err)
	case Findings:
		if p.Live() {
			a.observe(p, e)
		}
	case Unfit:
		if p.Phase == starting {
			a.giveUp(p, e)
		}
	case Exited:
		if p.Exit == nil { // Otherwise an earlier daemon has dealt with it.
			a.exited(p, e)
		}
	case Drained:
		if p.Phase != draining || !p.Deadline.Equal(e.By) {
			return
		} else if e.Open > 0 && p.RequestsBy.After(p.Deadline) {
			p.Deadline = p.RequestsBy
			a.do(FinishRequests{p, p.Deadline})
			return
		} else if e.Open > 0 {
			const cut = "stopping pid %d with %s still open, as its time to drain is over"
			a.tellOf(p, events.Warning(cut, p.Root.PID, events.Plural(e.Open, "connection")))
		}
		a.terminate(p)
	case Killed:
		p.killed = true
		a.tellOfKill(p, e.Survivor)
	case Stuck:
		p.StuckPID = e.Survivor.PID
		const stuck = "%s (pid %d) outlasts SIGKILL: it belongs to another user, or waits in the kernel"
		a.tellOf(p, events.ToLog(stuck, e.Survivor.Name, e.Survivor.PID))
	case Gone:
		a.forget(p)
	}
}

// tellOfKill warns the operator and raises an alert, as a SIGKILL may have cut work short.
func (a *App) tellOfKill(p *Process, survivor Survivor) {
	const killed = "killed %s (pid %d) with SIGKILL: it was still there %s after it was asked to exit; " +
		"raise kill_timeout if it needs longer"
	warning := events.Warning(killed, survivor.Name, survivor.PID, p.Grace)
	a.tellOf(p, warning)
	a.tellOf(p, events.Event(ipc.Event{Type: ipc.EventKilled, Message: warning.Message}))
}
