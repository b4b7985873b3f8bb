package model

import (
	"errors"
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// Saved is the part of an app that outlasts a reboot. It shares no mutable data with the app.
type Saved struct {
	Durable
	Slots     []savedSlot                `json:"Slots"`
	Revisions map[int]*revision.Revision `json:"-"` // Package store encodes them.
	// Formerly is the app's name before a rename. Only the first file that a rename writes has it.
	Formerly string `json:"Formerly,omitempty"`
	// IsDormant is set if this daemon has loaded the app from disk, and no command has started or stopped it since.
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
	Success *ipc.Exit `json:"Success,omitempty"` // a one-off job's success, for the apps that depend on the job
}

// Saved returns the part of the app that goes to disk.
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
		kept.Sleeps = s.Sleep == asleep
		if s.Dormant != nil {
			kept = *s.Dormant
		} else if s.Succeeded(r) && r.Cron() == "" {
			kept.Success = s.LastExit
		}
		saved.Slots = append(saved.Slots, kept)
	}
	return saved
}

// Name returns the app's name.
func (s *Saved) Name() string { return s.Revisions[s.Current].Spec.Name }

// Validate refuses an app from a file if anything is missing that the daemon looks up without a check.
// It applies none of the rules for users' input, which may have changed since the app was saved.
func (s *Saved) Validate() error {
	unknown := slices.ContainsFunc(s.History, func(old ipc.Attempt) bool { return s.Revisions[old.Revision] == nil })
	if s.Revisions[s.Current] == nil || unknown || s.Count < 1 || s.Count != len(s.Slots) {
		return errors.New("its revisions or instances are incomplete")
	}
	for number, r := range s.Revisions {
		if r == nil || r.Number != number || number > s.Latest || len(r.Args) == 0 || r.Path == "" {
			return fmt.Errorf("revision %d is incomplete", number)
		}
		if r.Count < 1 || r.Spec.Name == "" || r.Spec.Name != s.Name() {
			return fmt.Errorf("revision %d has a wrong name or number of instances", number)
		}
	}
	return nil
}

// Dormant makes an App of the saved app. No process starts until a command, such as resurrect, asks for it.
func (s *Saved) Dormant(ids *IDs) *App {
	a := &App{Durable: s.Durable, Revisions: s.Revisions, ids: ids}
	for index, kept := range s.Slots {
		kept.ID = ids.claim(kept.ID)
		a.Slots = append(a.Slots, &Slot{
			ID: kept.ID, Index: index, Halted: true, Dormant: &kept,
			Listens: kept.Listens, Served: kept.Served, LastExit: kept.Success,
		})
	}
	a.Configuration, _ = a.reverted() // The earlier config was valid when it was first set.
	a.abandonAttempt(daemonStopped)
	return a
}

// BeginResurrect reports whether the app has dormant slots to resurrect.
// If the daemon dies before EndResurrect, the next daemon goes on with the resurrect.
func (a *App) BeginResurrect() bool {
	if !a.Slots.Any(func(s *Slot) bool { return s.Dormant != nil }) {
		a.EndResurrect()
		return false
	}
	a.Lifecycle = Resurrecting
	return true
}

// EndResurrect notes that the resurrect of the app is over.
func (a *App) EndResurrect() {
	if a.Lifecycle == Resurrecting {
		a.Lifecycle = Listed
	}
}

// SavedToRun reports whether the slot is dormant, and was running or asleep when it was saved.
func (s *Slot) SavedToRun() bool { return s.Dormant != nil && s.Dormant.Wanted }

// Revive restores the saved state of the dormant slots. It returns the slots that must be started.
func (ss Slots) Revive() (wanted Slots) {
	for _, s := range ss {
		if kept := s.Dormant; kept != nil {
			s.Dormant = nil
			s.Halted, s.Errored = kept.Halted, kept.Errored
			if kept.Sleeps {
				s.Wanted, s.Sleep = true, asleep
			} else if kept.Wanted {
				wanted = append(wanted, s)
			}
		}
	}
	return wanted
}
