package model

import (
	"errors"
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// Saved is what outlasts a reboot. Nothing in it is shared with the app but what never changes.
type Saved struct {
	Durable
	Slots     []savedSlot                `json:"Slots"`
	Revisions map[int]*revision.Revision `json:"-"` // Package store encodes them.
	// Formerly is the app's last name, in the file that a rename writes first. No later write has it.
	Formerly string `json:"Formerly,omitempty"`
	// IsDormant is set if the app is so in this daemon.
	IsDormant bool `json:"-"`
}

type savedSlot struct {
	ID      int       `json:"ID"`
	Wanted  bool      `json:"Wanted,omitempty"`
	Halted  bool      `json:"Halted,omitempty"`
	Errored bool      `json:"Errored,omitempty"`
	Listens bool      `json:"Listens,omitempty"`
	Served  served    `json:"Served,omitzero"`
	Sleeps  bool      `json:"Sleeps,omitempty"`
	Success *ipc.Exit `json:"Success,omitempty"` // of a one-off job, for the apps that depend on it
}

// Saved returns that part.
func (a *App) Saved() Saved {
	r := a.Revision()
	saved := Saved{Durable: a.Durable, Revisions: map[int]*revision.Revision{a.Current: r}}
	saved.IsDormant = !a.Slots.Any(func(s *Slot) bool { return s.Dormant == nil })
	for _, old := range a.History {
		saved.Revisions[old.Revision] = a.Revisions[old.Revision]
	}
	for _, s := range a.Slots[:a.Count] {
		kept := savedSlot{ID: s.ID, Halted: s.Halted, Errored: s.Errored, Listens: s.Listens, Served: s.Served}
		kept.Wanted = (s.Wanted || a.FirstStart == StartDue && !s.Halted) && !r.IsJob()
		if kept.Sleeps = s.Sleep == asleep; s.Dormant != nil {
			kept = *s.Dormant
		} else if s.Succeeded(r) && r.Cron() == "" {
			kept.Success = s.LastExit
		}
		saved.Slots = append(saved.Slots, kept)
	}
	return saved
}

// Name is the app's.
func (s *Saved) Name() string { return s.Revisions[s.Current].Spec.Name }

// Validate refuses what has been read from a file, unless it has all that the daemon indexes by.
// It applies none of the rules for users' input, which may have changed since the app was saved.
func (s *Saved) Validate() error {
	unknown := slices.ContainsFunc(s.History, func(old ipc.Attempt) bool { return s.Revisions[old.Revision] == nil })
	if s.Revisions[s.Current] == nil || unknown || s.Count < 1 || s.Count != len(s.Slots) {
		return errors.New("its revisions or instances are incomplete")
	}
	for number, r := range s.Revisions {
		if r == nil || r.Number != number || number > s.Latest || len(r.Args) == 0 || r.Path == "" {
			return fmt.Errorf("revision %d is incomplete", number)
		} else if r.Count < 1 || r.Spec.Name == "" || r.Spec.Name != s.Name() {
			return fmt.Errorf("revision %d has a wrong name or number of instances", number)
		}
	}
	return nil
}

// Dormant returns the saved app, of which nothing starts until a command deals with it.
func (s *Saved) Dormant(ids *IDs) *App {
	a := &App{Durable: s.Durable, Revisions: s.Revisions, ids: ids}
	for index, kept := range s.Slots {
		kept.ID = ids.claim(kept.ID)
		a.Slots = append(a.Slots, &Slot{
			ID: kept.ID, Index: index, Halted: true, Dormant: &kept,
			Listens: kept.Listens, Served: kept.Served, LastExit: kept.Success,
		})
	}
	a.Configuration, _ = a.reverted() // It has been sent before.
	a.abandonAttempt(daemonStopped)
	return a
}

// BeginResurrect reports whether a resurrect has anything to do. A new daemon takes that up until EndResurrect.
func (a *App) BeginResurrect() bool {
	if !a.Slots.Any(func(s *Slot) bool { return s.Dormant != nil }) {
		a.EndResurrect()
		return false
	}
	a.Lifecycle = Resurrecting
	return true
}

// EndResurrect follows BeginResurrect.
func (a *App) EndResurrect() {
	if a.Lifecycle == Resurrecting {
		a.Lifecycle = Listed
	}
}

// SavedToRun reports whether a resurrect would have it run, or sleep.
func (s *Slot) SavedToRun() bool { return s.Dormant != nil && s.Dormant.Wanted }

// Revive has the dormant slots go on as they were saved, and returns those that were to run then.
func (ss Slots) Revive() (wanted Slots) {
	for _, s := range ss {
		if kept := s.Dormant; kept != nil {
			if s.Dormant, s.Halted, s.Errored = nil, kept.Halted, kept.Errored; kept.Sleeps {
				s.Wanted, s.Sleep = true, asleep
			} else if kept.Wanted {
				wanted = append(wanted, s)
			}
		}
	}
	return wanted
}
