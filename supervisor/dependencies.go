package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/ipc/shell"
)

// withDependencies has each order wait for the apps that it depends on, and adds orders for those that have none.
// An order waits only for those of its own command, and every app takes commands in the same sequence, so none waits for ever.
func (s *Supervisor) withDependencies(orders []*order) ([]*order, error) {
	byName, needed := map[string]*order{}, map[*order]bool{}
	for _, o := range orders {
		byName[o.name()] = o
	}
	for i := 0; i < len(orders); i++ {
		o := orders[i]
		for _, name := range o.next.Spec.DependsOn {
			if byName[name] == nil {
				a := s.named(name)
				if a == nil {
					return nil, &ipc.Error{App: o.name(), Key: "depends_on", Message: fmt.Sprintf("depends_on: there is no app %q; start it too, or take it out of the list", name)}
				}
				byName[name] = &order{app: a, next: a.view.Load().revision, body: func(*task) error { return nil }}
				orders = append(orders, byName[name])
			}
			o.after = append(o.after, byName[name])
		}
	}
	if cycle := breakCycles(orders); cycle != nil {
		return nil, &ipc.Error{App: cycle[0], Key: "depends_on", Message: "depends_on: " + strings.Join(cycle, " → ") + " is a cycle; take one of them out"}
	}
	for _, o := range orders {
		if o.app == nil && !o.next.Spec.Autostart { // It is only added.
			o.after = nil
		}
		for _, first := range o.after {
			needed[first] = true
		}
	}
	for _, o := range orders {
		body := o.body
		o.body = func(t *task) error {
			if err := t.awaitOrders(o.after); err != nil {
				return err
			}
			if i := slices.IndexFunc(o.after, (*order).failed); i >= 0 {
				return t.holdBack(o.after[i])
			}
			if err := body(t); err != nil || !needed[o] {
				return err
			}
			return t.fulfil()
		}
	}
	return orders, nil
}

// holdBack leaves an app that has never started as a stopped one, which no watch, schedule or reboot starts.
func (t *task) holdBack(dependency *order) error {
	if t.Owed {
		t.noteOfApp("not started, because it depends on %s, which failed: %s", dependency.name(), dependency.failure.Message) // No command may be there to hear it.
		for _, s := range t.Slots {
			s.Halted, s.Dormant = true, nil
		}
	}
	t.Owed = false
	return fmt.Errorf("left as it was, because it depends on %s, which failed", dependency.name())
}

// stopDependentsFirst has each order wait for those of the apps that depend on it.
func stopDependentsFirst(orders []*order) {
	byName := map[string]*order{}
	for _, o := range orders {
		o.next = o.app.view.Load().revision
		byName[o.name()] = o
	}
	for _, o := range orders {
		for _, name := range o.next.Spec.DependsOn {
			if dependency := byName[name]; dependency != nil {
				dependency.after = append(dependency.after, o)
			}
		}
	}
	breakCycles(orders) // Failed reloads can leave one.
	for _, o := range orders {
		body := o.body
		o.body = func(t *task) error {
			_ = t.awaitOrders(o.after) // Nothing cancels a stop.
			return body(t)
		}
	}
}

// breakCycles drops each wait that closes a cycle, and returns the names along one of them.
func breakCycles(orders []*order) (cycle []string) {
	var path []string
	var visit func(*order) bool
	open, seen := map[*order]bool{}, map[*order]bool{}
	visit = func(o *order) (closes bool) {
		if open[o] {
			cycle = append(slices.Clone(path[slices.Index(path, o.name()):]), o.name())
		} else if !seen[o] {
			open[o], seen[o], path = true, true, append(path, o.name())
			o.after = slices.DeleteFunc(o.after, visit)
			open[o], path = false, path[:len(path)-1]
		}
		return open[o]
	}
	for _, o := range orders {
		visit(o)
	}
	return cycle
}

// fulfil returns when the apps that depend on this one may start: it is online, or as a one-off job has exited 0.
func (t *task) fulfil() error {
	ready := func(s *slot) bool { return s.server() != nil || t.succeeded(s) }
	starting := slices.DeleteFunc(slices.Clone(t.Slots), func(s *slot) bool { return s.occupant() == nil })
	var err error
	switch {
	case t.rolledOut || slices.ContainsFunc(t.Slots, ready):
	case len(starting) > 0 && !t.current().IsJob():
		if err = t.awaitOneTry(starting); err == nil && !slices.ContainsFunc(t.Slots, ready) {
			err = fmt.Errorf("it has not become ready; `gpm logs %s` shows its output", shell.Quote(t.name))
		}
	case t.Proven && !t.current().IsJob() && !t.Slots[0].runsOnce(t.current()): // No operator has asked for a new release of it.
		err = t.startMissing(nil, false)
	default:
		err = plainStart().run(t)
	}
	if err != nil {
		return err
	}
	return t.awaitOneOff()
}
