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
	Halted   bool       `json:"Halted,omitempty"` // an operator has stopped it, so only one starts it
	Errored  bool       `json:"Errored,omitempty"`
	Listens  bool       `json:"Listens,omitempty"` // its last ready process did
	Served   served     `json:"Served,omitzero"`
	Restarts int        `json:"Restarts,omitempty"`
	Unstable int        `json:"Unstable,omitempty"` // short runs in a row
	RetryAt  time.Time  `json:"RetryAt,omitzero"`
	Sleep    sleep      `json:"Sleep,omitempty"`
	LastExit *ipc.Exit  `json:"LastExit,omitempty"`
	Dormant  *savedSlot `json:"Dormant,omitempty"` // how it was saved, until a command has dealt with it

	// RestartsBy is replaced and never changed. It lacks the Restarts that an earlier release has counted.
	RestartsBy map[string]int `json:"RestartsBy,omitempty"`

	Processes Processes `json:"-"`

	held    bool // a rollout keeps the restart policy out
	vacated bool // and has stopped the process that filled it

	wokenAt time.Time
}

// served is where the clients of a slot have found it.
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

// Serves reports whether there is one.
func (s *Slot) Serves() bool { return s.Server() != nil }

// Occupant is the process that fills the slot, or nil. A newcomer on trial does not yet.
func (s *Slot) Occupant() *Process {
	return s.Processes.last(func(p *Process) bool { return p.Live() && !p.OnTrial })
}

// Occupied reports whether there is one.
func (s *Slot) Occupied() bool { return s.Occupant() != nil }

// RunsOnce reports whether the slot is a one-off job's: it serves nothing, and stays empty after a success.
func (s *Slot) RunsOnce(r *revision.Revision) bool { return !s.Listens && r.MayRunOnce() }

// Succeeded reports whether such a job has exited 0.
func (s *Slot) Succeeded(r *revision.Revision) bool {
	return !s.Wanted && s.RunsOnce(r) && s.LastExit != nil && s.LastExit.Code == 0 && s.LastExit.Cause == ""
}

// Trying reports whether the restart policy is at its first try to fill the slot.
func (s *Slot) Trying() bool {
	stuck := s.Processes.Any(func(p *Process) bool { return p.StuckPID != 0 })
	return s.Wanted && s.Sleep != asleep && !s.Processes.Any((*Process).Online) && s.RetryAt.IsZero() && !stuck
}

// Want has the restart policy fill the slot, with a clean record.
func (s *Slot) Want() {
	s.Wanted, s.Halted, s.Errored = true, false, false
	s.Unstable, s.RetryAt, s.Dormant = 0, time.Time{}, nil
	if s.Sleep == asleep {
		s.Sleep = waking
	}
}

// ResetCounters is `gpm reset`.
func (s *Slot) ResetCounters() { s.Restarts, s.RestartsBy, s.Unstable = 0, nil, 0 }

func (s *Slot) countRestart(cause Cause) {
	counts := map[string]int{}
	maps.Copy(counts, s.RestartsBy)
	counts[cause.counted()]++
	s.Restarts, s.RestartsBy = s.Restarts+1, counts
}

// hasRoom keeps a process in fork mode from ever running beside another of its instance.
func (s *Slot) hasRoom(r *revision.Revision) bool {
	return !s.Processes.Any(func(p *Process) bool {
		return p.blocksPort || !p.Revision.Spec.Clustered() || !r.Spec.Clustered()
	})
}

// Slots is a list of them, by index.
type Slots []*Slot

// Any reports whether one matches.
func (ss Slots) Any(match func(*Slot) bool) bool { return slices.ContainsFunc(ss, match) }

// Where returns a new list of those that match.
func (ss Slots) Where(match func(*Slot) bool) Slots {
	return slices.DeleteFunc(slices.Clone(ss), func(s *Slot) bool { return !match(s) })
}

// With returns those that have these ids, or all for nil.
func (ss Slots) With(ids []int) Slots {
	return ss.Where(func(s *Slot) bool { return ids == nil || slices.Contains(ids, s.ID) })
}

// Unhalted leaves out those that an operator has stopped.
func (ss Slots) Unhalted() Slots { return ss.Where(func(s *Slot) bool { return !s.Halted }) }

// Halted reports whether an operator has stopped them all.
func (ss Slots) Halted() bool { return !ss.Any(func(s *Slot) bool { return !s.Halted }) }

// Wanted reports whether any is.
func (ss Slots) Wanted() bool { return ss.Any(func(s *Slot) bool { return s.Wanted }) }

// Processes lists those of all.
func (ss Slots) Processes() (all Processes) {
	for _, s := range ss {
		all = append(all, s.Processes...)
	}
	return all
}
