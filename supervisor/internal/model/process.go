package model

import (
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/model/fallback"
	"gpm/supervisor/internal/model/readiness"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// phase only ever moves forward.
type phase string

const (
	starting phase = "starting"
	serving  phase = "serving"
	draining phase = "draining"
	stopping phase = "stopping"
)

// Demand is what a process must show to be ready.
type Demand struct {
	// Need is 1 if it must listen on some port, and Expected says on which.
	Need     int                `json:"Need,omitempty"`
	Expected readiness.Expected `json:"Expected,omitzero"`
	// Worker is set if the app is known to have no port, so that gpm need not wait to see one.
	Worker bool `json:"Worker,omitempty"`
	// Proof, unless zero, is how long a process without a port must stay up, in place of the revision's ProofTime.
	Proof time.Duration `json:"Proof,omitempty"`
	// LikeSiblings is set if it must listen as soon as a sibling does.
	LikeSiblings bool `json:"LikeSiblings,omitempty"`
}

// Root identifies a process tree, also after its first process has gone.
type Root struct {
	PID int
	Tag uint64
}

// Launch is the part of a process that never changes.
type Launch struct {
	Serial   int                `json:"Serial"`
	ID       int                `json:"ID"`
	Index    int                `json:"Index"`
	Number   int                `json:"Revision"`
	Revision *revision.Revision `json:"-"`
	Woken    bool               `json:"-"` // from sleep
	Demand
	fallback.Set
}

// Process is one run of an instance, with all that it starts. It is listed until all of them have gone.
type Process struct {
	Launch
	Findings
	Phase phase `json:"Phase"`
	// OnTrial marks a newcomer whose fate a rollout decides, and not the restart policy.
	OnTrial  bool      `json:"Trial,omitempty"`
	Cause    Cause     `json:"Cause,omitempty"`
	Deadline time.Time `json:"Deadline,omitzero"` // of the drain, and then of the wait before SIGKILL
	// RequestsBy is how long a request in flight may take past the Deadline of a short drain.
	RequestsBy time.Time `json:"RequestsBy,omitzero"`
	// Grace is the length of the wait before SIGKILL.
	Grace   time.Duration `json:"Grace,omitempty"`
	Exit    *ipc.Exit     `json:"Exit,omitempty"`
	Caveats []string      `json:"Caveats,omitempty"`
	// ConfigSeen is the version that it started with, or was last signalled of.
	ConfigSeen int `json:"ConfigSeen,omitempty"`

	Root     Root       `json:"-"` // zero until it is spawned
	Started  time.Time  `json:"-"`
	ReadyAt  time.Time  `json:"-"` // zero while it is not ready
	Failure  *ipc.Error `json:"-"`
	Retry    string     `json:"-"` // why that deserves another try
	StuckPID int        `json:"-"`
	// Orphaned is set if the process has outlived its keeper, until gpm has tried to replace the process.
	Orphaned bool `json:"-"`

	slot       *Slot
	counted    []addr.Address // where it listened when its slot last took note
	arisen     []string       // the caveats that have come up while it serves
	blocksPort bool           // no successor can listen until it has gone
	mode       TrialMode      // as it was last told
	killed     bool
	gone       bool
}

// Snapshot is one of a heap, for which a process stands still. The zero value is none.
type Snapshot struct {
	PID int `json:"PID"`
	// Aside is set if its siblings can take its clients.
	Aside bool `json:"Aside,omitempty"`
}

// Starting returns a process as it is when it is spawned.
func (l Launch) Starting() *Process { return &Process{Launch: l, Phase: starting} }

// Live reports whether it has not been retired, and has not exited.
func (p *Process) Live() bool { return p.Phase == starting || p.Phase == serving }

// Serving reports whether it may get traffic.
func (p *Process) Serving() bool { return p.Phase == serving }

// Online reports whether it serves, with no port still to come.
func (p *Process) Online() bool { return p.Serving() && !p.Incomplete }

// Gone reports whether nothing of its tree is left.
func (p *Process) Gone() bool { return p.gone }

// Status is the phase as operators see it.
func (p *Process) Status() ipc.Status {
	switch {
	case p.Phase == draining:
		return ipc.Draining
	case p.Phase == stopping:
		return ipc.Stopping
	case p.Serving() && p.Unhealthy:
		return ipc.Unhealthy
	case p.Online():
		return ipc.Online
	}
	return ipc.Launching
}

// Finished reports whether it was a one-off script that did its job.
func (p *Process) Finished() bool {
	owesPort := p.Need > 0 || p.Expected.Port != 0 && !p.Revision.MayRunOnce()
	owesWord := p.Revision.Spec.WaitReady && !p.SaidReady
	return p.Exit != nil && p.Exit.Code == 0 && p.Cause == "" && !owesPort && !owesWord
}

// Failed reports whether it has ended, or was never ready, for any other reason.
func (p *Process) Failed() bool { return p.Failure != nil && !p.Finished() }

// Silent reports whether it has shown nothing but that it stays up.
func (p *Process) Silent() bool { return len(p.Fixed) == 0 && !p.BindsItself && !p.SaidReady }

// AtWork reports whether it is a one-off job that has yet to exit.
func (p *Process) AtWork() bool { return p.Live() && p.slot.RunsOnce(p.Revision) && p.Silent() }

func (p *Process) uptime() time.Duration {
	return p.Exit.Time.Sub(p.Started).Round(time.Millisecond)
}

func (p *Process) run() fallback.Run {
	return fallback.Run{Revision: p.Revision, With: p.Set, Clues: p.Clues}
}

// Processes is a list of them, oldest first.
type Processes []*Process

// Any reports whether one matches.
func (ps Processes) Any(match func(*Process) bool) bool { return slices.ContainsFunc(ps, match) }

// Where returns a new list of those that match.
func (ps Processes) Where(match func(*Process) bool) Processes {
	return slices.DeleteFunc(slices.Clone(ps), func(p *Process) bool { return !match(p) })
}

// First returns the oldest that matches, or nil.
func (ps Processes) First(match func(*Process) bool) *Process {
	if i := slices.IndexFunc(ps, match); i >= 0 {
		return ps[i]
	}
	return nil
}

func (ps Processes) last(match func(*Process) bool) *Process {
	for _, p := range slices.Backward(ps) {
		if match(p) {
			return p
		}
	}
	return nil
}
