package supervisor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

// The keys of an app's processes, sockets, errands and revisions are its own key, one of these, and a name.
const (
	processKeys  = "/process/"
	portKeys     = "/port/"
	errandKeys   = "/errand/"
	revisionKeys = "/revision/"
)

// restoreAll acts on nothing. It returns the errands, for which nobody waits any more, and what is left of an app that was being added or removed.
func (s *Supervisor) restoreAll(entries []keeper.Entry) (unowned []keeper.Entry, err error) {
	held := map[string][]keeper.Entry{}
	for _, entry := range entries {
		if entry.Key == appKey(entry.Key) {
			held[entry.Key] = []keeper.Entry{}
		}
	}
	for _, entry := range entries {
		if key := appKey(entry.Key); held[key] == nil || strings.HasPrefix(entry.Key, key+errandKeys) {
			unowned = append(unowned, entry)
		} else {
			held[key] = append(held[key], entry)
		}
	}
	var restoring sync.WaitGroup
	for key, entries := range held {
		restoring.Go(func() {
			a, fault := s.restore(key, entries)
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.apps[key] = a; fault != nil {
				err = fmt.Errorf("cannot adopt app %s: %w", key, fault)
			}
		})
	}
	restoring.Wait()
	return unowned, err
}

// restore rebuilds an app from the keeper's entries. A rollout that was under way is abandoned like a failed one.
func (s *Supervisor) restore(key string, entries []keeper.Entry) (*app, error) {
	own := slices.IndexFunc(entries, func(e keeper.Entry) bool { return e.Key == key })
	var stored state
	if err := json.Unmarshal(entries[own].Record, &stored); err != nil {
		return nil, err
	}
	if stored.Format > recordFormat {
		return nil, fmt.Errorf("a later version of gpm wrote its record, in format %d; update to that version or a later one", stored.Format)
	}
	stored.Revisions = map[int]*revision.Revision{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Key, key+revisionKeys) {
			r := new(revision.Revision)
			if err := json.Unmarshal(entry.Record, r); err != nil {
				return nil, err
			}
			stored.Revisions[r.Number], stored.Latest = r, max(stored.Latest, r.Number)
		}
	}
	listed := map[int]*process{}
	for _, p := range stored.Processes {
		listed[p.Serial] = p
	}
	stored.Processes = nil
	a := s.newApp(stored)
	maps.Copy(a.stored, a.Revisions)
	a.inKeeper, a.saveAt = entries[own].Record, a.now.Add(saveRetry/4) // The disk may be a step behind, and checking that can wait.
	for _, place := range a.Slots {
		s.claimID(place.ID)
	}

	slices.SortFunc(entries, func(a, b keeper.Entry) int { return a.Started.Compare(b.Started) })
	for _, entry := range entries {
		var err error
		if strings.HasPrefix(entry.Key, key+portKeys) {
			err = a.ports.Adopt(entry.Key, entry.Record, entry.Files[0])
		} else if strings.HasPrefix(entry.Key, key+processKeys) {
			err = a.adopt(entry, listed)
		}
		if err != nil {
			return nil, err
		}
	}
	a.events.Post(func() { a.resume(entries) })
	return a, nil
}

func (a *app) adopt(entry keeper.Entry, listed map[int]*process) error {
	p := new(process)
	if err := json.Unmarshal(entry.Record, p); err != nil {
		return err
	}
	p.Trial = true // unless the state was stored after the spawn
	p = cmp.Or(listed[p.Serial], p)
	p.revision = cmp.Or(a.Revisions[p.Revision], a.current())
	p.slot = &slot{ID: p.ID, Index: p.Index}
	if p.isProxy() {
		p.slot = a.proxySlot(p.Fronts)
		p.revision = p.slot.proxy
	} else if p.Index < len(a.Slots) && a.Slots[p.Index].ID == p.ID {
		p.slot = a.Slots[p.Index]
	}
	p.signalled = p.Phase == stopping
	a.Serial = max(a.Serial, p.Serial)
	a.attach(p, entry)
	return nil
}

// resumeStarts takes up the first starts and the resurrect that the last daemon had accepted, and not begun.
func (s *Supervisor) resumeStarts(resurrect bool) {
	var owed []*order
	for _, a := range s.all() {
		a.call(func() {
			if resurrect = resurrect || a.Waking; a.Owed && !a.halted() {
				owed = append(owed, &order{app: a, next: a.current(), body: plainStart().run})
			}
		})
	}
	unheard := func(ipc.Progress) {}
	if resurrect {
		s.dispatch(ipc.Resurrect, s.admitResurrection(false), unheard)
	}
	if orders, err := s.withDependencies(owed); err != nil {
		log.Print(err)
	} else {
		s.dispatch(ipc.Start, orders, unheard)
	}
}

// resume is an adopted app's first event.
func (a *app) resume(entries []keeper.Entry) {
	const cause = "the daemon restarted before its rollout had ended"
	for _, entry := range entries {
		p := a.byKey[entry.Key]
		if p == nil {
			continue
		}
		if p.Trial && p.live() {
			a.noteOfApp(cause)
			a.retire(p, cause, stopDrain)
		}
		if entry.Exit != nil {
			a.exited(p, *entry.Exit)
		}
	}
	a.abandonAttempt(cause)
	// Once it has had a process, the restart policy is in charge.
	a.Owed = a.Owed && a.Serial == 0
	a.trim(cause)
	a.followCurrent()
	for owner := range a.ports.Leases() {
		if p := a.byKey[owner]; p == nil {
			a.ports.Release(owner, everyLease)
		} else if p.Phase == starting {
			a.auditSoon(p)
		}
	}
}
