package model

import (
	"maps"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Slot is the place of one instance: what is wanted there, whichever process fills it.
type Slot struct {
	ID       int        `json:"ID"`
	Index    int        `json:"Index"`
	Wanted   bool       `json:"Wanted"`
	Halted   bool       `json:"Halted,omitempty"` // an operator has stopped it, so only an operator starts it
	Errored  bool       `json:"Errored,omitempty"`
	Listens  bool       `json:"Listens,omitempty"` // its last ready process listened
	Served   served     `json:"Served,omitzero"`
	Restarts int        `json:"Restarts,omitempty"`
	Unstable int        `json:"Unstable,omitempty"` // short runs in a row
	RetryAt  time.Time  `json:"RetryAt,omitzero"`
	Sleep    sleep      `json:"Sleep,omitempty"`
	LastExit *ipc.Exit  `json:"LastExit,omitempty"`
	Dormant  *savedSlot `json:"Dormant,omitempty"` // its saved state, until a command starts or stops it

	// RestartsBy counts the restarts by cause, but for those from before gpm kept causes.
	// Readers share the map, so it is replaced and never changed.
	RestartsBy map[string]int `json:"RestartsBy,omitempty"`

	Processes Processes `json:"-"`

	held    bool // a rollout keeps the restart policy from filling the slot
	vacated bool // a rollout has stopped the process that filled the slot

	wokenAt time.Time
}

// served is where a slot's last ready process listened, and which revision that process ran.
type served struct {
	Revision  int            `json:"Revision"`
	Addresses []addr.Address `json:"Addresses"`
}

// Server is the newest process that serves, or nil.
func (s *Slot) Server() *Process { return s.Processes.last((*Process).Serving) }

// OldServer is the process that serves and is not on trial, or nil.
func (s *Slot) OldServer() *Process {
	return s.Processes.last(func(p *Process) bool { return p.Serving() && !p.OnTrial })
}

// Serves reports whether any process of the slot serves.
func (s *Slot) Serves() bool { return s.Server() != nil }

// occupant is the process that fills the slot, or nil. A newcomer on trial does not count.
func (s *Slot) occupant() *Process {
	return s.Processes.last(func(p *Process) bool { return p.Live() && !p.OnTrial })
}

// Occupied reports whether the slot has an occupant.
func (s *Slot) Occupied() bool { return s.occupant() != nil }

// RunsOnce reports whether the slot is a one-off job's: it serves nothing, and stays empty after a success.
func (s *Slot) RunsOnce(r *revision.Revision) bool { return !s.Listens && r.MayRunOnce() }

// Succeeded reports whether the slot is a one-off job's, and the job has exited 0.
func (s *Slot) Succeeded(r *revision.Revision) bool {
	return !s.Wanted && s.RunsOnce(r) && s.LastExit != nil && s.LastExit.Code == 0 && s.LastExit.Cause == ""
}

// Trying reports whether the restart policy is at its first try to fill the slot.
func (s *Slot) Trying() bool {
	stuck := s.Processes.Any(func(p *Process) bool { return p.StuckPID != 0 })
	return s.Wanted && s.Sleep != asleep && !s.Processes.Any((*Process).Online) && s.RetryAt.IsZero() && !stuck
}

// Want has the restart policy fill the slot, and forgets the slot's earlier failures.
func (s *Slot) Want() {
	s.Wanted, s.Halted, s.Errored = true, false, false
	s.Unstable, s.RetryAt = 0, time.Time{}
	s.Dormant = nil
	if s.Sleep == asleep {
		s.Sleep = waking
	}
}

// ResetCounters sets the restart counters to zero, for `gpm reset`.
func (s *Slot) ResetCounters() { s.Restarts, s.RestartsBy, s.Unstable = 0, nil, 0 }

func (s *Slot) countRestart(cause Cause) {
	counts := map[string]int{}
	maps.Copy(counts, s.RestartsBy)
	counts[cause.counterName()]++
	s.Restarts, s.RestartsBy = s.Restarts+1, counts
}

// hasRoom reports whether a process of r may start beside the slot's other processes.
// In fork mode, two processes of one instance never run at once.
func (s *Slot) hasRoom(r *revision.Revision) bool {
	return !s.Processes.Any(func(p *Process) bool {
		return p.blocksPort || !p.Revision.Spec.Clustered() || !r.Spec.Clustered()
	})
}

// Slots is a list of slots, ordered by index.
type Slots []*Slot

// Any reports whether any slot matches.
func (ss Slots) Any(match func(*Slot) bool) bool { return slices.ContainsFunc(ss, match) }

// Where returns a new list of the slots that match.
func (ss Slots) Where(match func(*Slot) bool) Slots {
	return slices.DeleteFunc(slices.Clone(ss), func(s *Slot) bool { return !match(s) })
}

// With returns the slots that have these ids, or all slots if ids is nil.
func (ss Slots) With(ids []int) Slots {
	return ss.Where(func(s *Slot) bool { return ids == nil || slices.Contains(ids, s.ID) })
}

// Unhalted returns the slots that no operator has stopped.
func (ss Slots) Unhalted() Slots { return ss.Where(func(s *Slot) bool { return !s.Halted }) }

// Halted reports whether an operator has stopped every slot.
func (ss Slots) Halted() bool { return !ss.Any(func(s *Slot) bool { return !s.Halted }) }

// Wanted reports whether any slot is wanted.
func (ss Slots) Wanted() bool { return ss.Any(func(s *Slot) bool { return s.Wanted }) }

// unhold gives the slots back to the restart policy, at the end of a rollout.
func (ss Slots) unhold() {
	for _, s := range ss {
		s.held, s.vacated = false, false
	}
}

// Processes lists the processes of all slots.
func (ss Slots) Processes() (all Processes) {
	for _, s := range ss {
		all = append(all, s.Processes...)
	}
	return all
}
