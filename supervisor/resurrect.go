package supervisor

import (
	"errors"
	"slices"

	"gpm/supervisor/internal/saved"
)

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
