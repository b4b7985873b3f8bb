package supervisor

import (
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// recordFormat is the version of all that the keeper stores for an app. A new field needs no new version.
// The JSON names are the format, and every earlier version must stay readable. A record that names none is of version 1.
const recordFormat = 1

// state is what the keeper stores for an app. Only the app's goroutine touches it.
type state struct {
	Format int `json:"Format"`
	lasting
	// Revisions holds the current one, those of the History, and those that a process still runs.
	Revisions map[int]*revision.Revision `json:"-"`
	Slots     []*slot                    `json:"Slots"`
	NextRun   time.Time                  `json:"NextRun,omitzero"`
	Unread    string                     `json:"Unread,omitempty"` // watched files that have changed, until a reload has read them
	Waking    bool                       `json:"Waking,omitempty"` // a resurrect has yet to come to it
	Incidents []ipc.Incident             `json:"Incidents,omitempty"`

	Processes []*process `json:"Processes"` // oldest first
	Serial    int        `json:"Serial"`
}

// lasting is the part that is on disk too. Its maps and slices are replaced, and never changed, as others share them.
type lasting struct {
	Created time.Time `json:"Created"`
	Changed time.Time `json:"Changed"`
	// Current is what gpm starts by itself: the last revision that deployed, or
	// the latest attempt until one is Proven.
	Current int                 `json:"Current"`
	Proven  bool                `json:"Proven"`
	Latest  int                 `json:"Latest"`
	History []ipc.Attempt       `json:"History"`
	Reloads map[ipc.Outcome]int `json:"Reloads,omitempty"`
	Begun   bool                `json:"Begun"`          // it has been told to start, which autostart may put off
	Owed    bool                `json:"Owed,omitempty"` // its first start has been accepted, and has not ended

	// Count is how many of the Slots are settled. Any more belong to a rollout.
	Count  int  `json:"Count"`
	Scaled bool `json:"Scaled"` // Count was set by scale, and outlasts a reload

	Fallbacks fallbacks `json:"Fallbacks,omitzero"`

	Config   ipc.Config `json:"Config"`
	Declared ipc.Values `json:"Declared,omitempty"` // the keys that the spec has put there
}

// slot is the place of one instance: what is wanted there, whichever process fills it.
type slot struct {
	ID        int                `json:"ID"`
	Index     int                `json:"Index"`
	Wanted    bool               `json:"Wanted"`
	Halted    bool               `json:"Halted,omitempty"` // an operator has stopped it, so only one starts it
	Errored   bool               `json:"Errored,omitempty"`
	Listens   bool               `json:"Listens,omitempty"` // its last ready process did
	Served    served             `json:"Served,omitzero"`
	Restarts  int                `json:"Restarts,omitempty"`
	Unstable  int                `json:"Unstable,omitempty"` // short runs in a row
	RetryAt   time.Time          `json:"RetryAt,omitzero"`
	LastExit  *ipc.Exit          `json:"LastExit,omitempty"`
	Dormant   *savedSlot         `json:"Dormant,omitempty"` // how it was saved, until a command has dealt with it
	held      bool               // a rollout keeps it empty
	processes []*process         // oldest first
	proxy     *revision.Revision // what runs here, if this is a proxy's
}

// phase only ever moves forward.
type phase string

const (
	starting phase = "starting"
	serving  phase = "serving"
	draining phase = "draining"
	stopping phase = "stopping"
)

func (p *process) live() bool { return p.Phase == starting || p.Phase == serving }

func (s *slot) find(match func(*process) bool) *process {
	for _, p := range slices.Backward(s.processes) {
		if match(p) {
			return p
		}
	}
	return nil
}

func (s *slot) server() *process { return s.find(func(p *process) bool { return p.Phase == serving }) }

// online reports whether a process serves there, with no port still to come.
func (s *slot) online() bool { return s.server() != nil && !s.server().Incomplete }

// occupant is the process that fills the slot. A newcomer on trial does not yet.
func (s *slot) occupant() *process {
	return s.find(func(p *process) bool { return p.live() && !p.Trial })
}

func (s *slot) want() {
	s.Wanted, s.Halted, s.Errored, s.Unstable, s.RetryAt = true, false, false, 0, time.Time{}
	s.Dormant = nil
}

func unhalted(slots []*slot) []*slot {
	return slices.DeleteFunc(slices.Clone(slots), func(s *slot) bool { return s.Halted })
}

func (a *app) restingStatus(s *slot) ipc.Status {
	switch {
	case s.Errored:
		return ipc.Errored
	case s.held:
		return ipc.Launching
	case s.Wanted:
		return ipc.Waiting
	case a.current().IsJob() && !a.NextRun.IsZero():
		return ipc.Scheduled
	}
	return ipc.Stopped
}

func (a *app) current() *revision.Revision { return a.Revisions[a.Current] }

func (a *app) wanted() bool {
	return slices.ContainsFunc(a.Slots, func(s *slot) bool { return s.Wanted })
}

// halted reports whether an operator has stopped every instance.
func (a *app) halted() bool {
	return !slices.ContainsFunc(a.Slots, func(s *slot) bool { return !s.Halted })
}

// grow adds slots, which are not wanted yet, until there are n.
func (a *app) grow(n int) {
	if n > len(a.Slots) {
		halted := len(a.Slots) > 0 && a.halted()
		for id := a.takeIDs(n - len(a.Slots)); len(a.Slots) < n; id++ {
			a.Slots = append(a.Slots, &slot{ID: id, Index: len(a.Slots), Halted: halted})
		}
	}
}

// trim retires the instances past Count, and returns their processes.
func (a *app) trim(cause string) (leaving []*process) {
	surplus := a.Slots[a.Count:]
	for _, s := range surplus {
		for _, p := range s.processes {
			a.retire(p, cause, time.Duration(a.current().Spec.DrainTimeout))
		}
		leaving = append(leaving, s.processes...)
	}
	a.releaseIDs(surplus)
	a.Slots = a.Slots[:a.Count:a.Count]
	return leaving
}
