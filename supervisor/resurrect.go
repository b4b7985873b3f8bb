package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/saved"
)

// HasSaved reports whether a daemon in home would have apps to list.
func HasSaved(home string) bool { return len(saved.Apps(home)) > 0 }

// load lists the saved apps that the keeper does not hold, and starts none.
func (s *Supervisor) load() {
	held := map[saved.File]bool{}
	for _, a := range s.all() {
		held[saved.OfApp(s.home, a.name)] = true
	}
	for _, file := range saved.Apps(s.home) {
		if held[file] {
			continue
		}
		s.noteDamage(file.Read(func(content []byte) error {
			r, err := parseRecord(content)
			if err == nil && saved.OfApp(s.home, r.name()) != file {
				err = fmt.Errorf("it holds the app %q", r.name())
			} else if err == nil {
				s.addDormant(r)
			}
			return err
		}))
	}
}

// noteDamage keeps a fault in the saved files for the next command to report.
func (s *Supervisor) noteDamage(err error) {
	if err != nil {
		log.Print(err)
		s.damage = append(s.damage, err)
	}
}

func (s *Supervisor) addDormant(r record) {
	stored := state{lasting: r.lasting, Revisions: r.Revisions}
	for index, kept := range r.Slots {
		kept.ID = s.claimID(kept.ID)
		stored.Slots = append(stored.Slots, &slot{ID: kept.ID, Index: index, Halted: true, Listens: kept.Listens, LastExit: kept.Success, Dormant: &kept})
	}
	a := s.newApp(stored)
	a.abandonAttempt("gpm stopped before its rollout had ended")
	s.launch(a)
}

// admitResurrection adds the snapshot's apps that are missing, and has every app go on as it was saved.
// A dependency only orders the starts here: after a reboot, each app that has run is better off trying.
func (s *Supervisor) admitResurrection(withSnapshot bool) (orders []*order) {
	if withSnapshot {
		s.noteDamage(saved.Snapshot(s.home).Read(s.addMissing))
	}
	byName := map[string]*order{}
	for _, a := range s.all() {
		byName[a.name] = &order{app: a, next: a.view.Load().revision}
		orders = append(orders, byName[a.name])
	}
	then := map[*order]func(*task) error{}
	for _, o := range orders {
		for _, name := range o.next.Spec.DependsOn {
			first := byName[name]
			if first == nil {
				continue
			} else if o.after = append(o.after, first); o.app.view.Load().owed {
				then[first] = (*task).fulfil
			} else if then[first] == nil {
				then[first] = (*task).awaitOneOff
			}
		}
		o.body = func(t *task) error {
			if err := t.resurrect(o.after); err != nil || then[o] == nil {
				return err
			}
			return then[o](t)
		}
	}
	breakCycles(orders)
	return orders
}

func (s *Supervisor) addMissing(snapshot []byte) error {
	var items []json.RawMessage
	err := json.Unmarshal(snapshot, &items)
	records := make([]record, len(items))
	for i := 0; err == nil && i < len(items); i++ {
		records[i], err = parseRecord(items[i])
	}
	for _, r := range records {
		if err == nil && s.named(r.name()) == nil {
			s.addDormant(r)
		}
	}
	return err
}

// resurrect leaves the instances to the restart policy, and waits for one try of each.
func (t *task) resurrect(after []*order) error {
	if t.Waking = slices.ContainsFunc(t.Slots, func(s *slot) bool { return s.Dormant != nil }); !t.Waking {
		return nil
	}
	defer func() { t.Waking = false }()
	if err := t.awaitOrders(after); err != nil {
		return err
	} else if i := slices.IndexFunc(after, (*order).failed); i >= 0 && t.Owed {
		return t.holdBack(after[i])
	}
	if err := t.takeTurn(longestTurn); err != nil {
		return err
	}
	var woken []*slot
	for _, s := range t.Slots {
		if kept := s.Dormant; kept != nil {
			if s.Dormant, s.Halted, s.Errored = nil, kept.Halted, kept.Errored; kept.Wanted {
				woken = append(woken, s)
			}
		}
	}
	if t.Owed {
		return plainStart().run(t)
	} else if len(woken) == 0 {
		return nil
	}
	t.announce("starting %s of revision %d", plural(len(woken), "instance"), t.Current)
	for _, s := range woken {
		s.want()
	}
	t.fillSlots()
	started := slices.Clone(t.Processes)
	t.endTurnAtRest(started)
	if err := t.awaitOneTry(woken); err != nil {
		return err
	}
	for _, p := range started {
		if p.failure != nil && !p.finished() {
			p.failure.Outcome = t.outcome()
			return p.failure
		}
	}
	for _, s := range woken {
		if len(s.processes) == 0 && s.LastExit != nil && s.LastExit.Code != 0 {
			return errors.New(s.LastExit.Cause)
		}
	}
	return nil
}

// snapshot saves the list as it is now.
func (s *Supervisor) snapshot(force bool, report func(ipc.Progress)) error {
	if s.ephemeral {
		return errors.New("`gpm runtime` saves nothing; its apps are those of its command line")
	}
	records := []record{}
	for _, a := range s.all() {
		a.call(func() {
			if !a.deleted {
				records = append(records, a.wholeRecord())
			}
		})
	}
	if len(records) == 0 && !force {
		return errors.New("there is no app to save; --force empties the snapshot")
	} else if err := saved.Snapshot(s.home).Write(records); err != nil {
		return err
	}
	report(ipc.Progress{App: "gpm", Message: "the snapshot of " + time.Now().Format(time.DateTime) + " has " + plural(len(records), "app")})
	return nil
}
