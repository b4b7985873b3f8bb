package supervisor

import (
	"fmt"
	"path/filepath"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// Check says what a reload would change where no app runs yet. An error is an *ipc.Error.
func Check(command ipc.Command) ([]ipc.Plan, error) { return new(Supervisor).Check(command) }

// Check says what a reload would change, and changes nothing. An error is an *ipc.Error.
func (s *Supervisor) Check(command ipc.Command) ([]ipc.Plan, error) {
	orders, err := s.admitDeployments(ipc.Reload, &command)
	if err == nil {
		_, err = s.withDependencies(orders)
	}
	if err != nil {
		return nil, err
	}
	plans := []ipc.Plan{}
	for _, o := range orders {
		plan := ipc.Plan{App: o.name(), Added: o.app == nil, Changes: []string{}}
		if o.app != nil {
			plan.Changes = o.app.view.Load().revision.Changes(o.next)
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (s *Supervisor) admitDeployments(verb ipc.Verb, command *ipc.Command) ([]*order, error) {
	if len(command.Targets)+len(command.Apps) == 0 {
		return nil, errNoTarget
	}
	var orders []*order
	taken := map[string]bool{}
	for _, declared := range command.Apps {
		d := &deployment{verb: verb, command: command, declared: &declared}
		o, err := s.admitDeclared(d, taken)
		if err != nil {
			return nil, failureOf(declared.Spec.Name, err)
		}
		orders = append(orders, o)
	}
	if len(command.Targets) == 0 {
		return orders, nil
	}

	matches, err := s.match(command.Targets)
	if err != nil {
		return nil, err
	}
	for _, m := range matches {
		d := &deployment{verb: verb, command: command, ids: m.ids}
		next := m.app.view.Load().revision
		switch {
		case changesKey(command.Changes, "name"):
			err = fmt.Errorf("an app cannot be renamed; delete it, and start it under the new name")
		case m.ids != nil && d.changes():
			err = fmt.Errorf("settings belong to the whole app; give its name in place of an instance's id")
		case verb == ipc.Rollback && (m.ids != nil || d.changes()):
			err = fmt.Errorf("a rollback takes a whole app to an earlier revision as it was; give the app's name and no settings")
		case d.changes():
			next, err = d.resolve(next.Source)
		}
		if err != nil {
			return nil, failureOf(m.app.name, err)
		}
		orders = append(orders, &order{app: m.app, next: next, body: d.run})
	}
	return orders, nil
}

func (s *Supervisor) admitDeclared(d *deployment, taken map[string]bool) (*order, error) {
	source := revision.Source{Declaration: *d.declared, Shell: d.command.Shell, Stdin: ipc.OpenInput}
	if d.command.Environment != nil {
		source.Environment = *d.command.Environment
	}
	if err := source.Spec.Apply(d.command.Changes); err != nil {
		return nil, err
	}
	name := source.Spec.Name
	for n := 2; d.command.Force && (taken[source.Spec.Name] || s.named(source.Spec.Name) != nil); n++ {
		source.Spec.Name = fmt.Sprintf("%s-%d", name, n)
	}
	if name = source.Spec.Name; taken[name] {
		return nil, fmt.Errorf("two apps have this name; give each its own")
	}
	taken[name] = true

	existing := s.named(name)
	if existing == nil {
		first, err := revision.Resolve(source)
		d.added = true
		return &order{next: first, body: d.run}, err
	}
	last := existing.view.Load().revision
	next, err := d.resolve(last.Source)
	if err == nil && d.verb == ipc.Start && !sameApp(last, next, d.declared.File) {
		err = fmt.Errorf("this name is in use for %s; choose another with --name, or delete that app first", last.Script)
	}
	return &order{app: existing, next: next, body: d.run}, err
}

// sameApp reports whether next is a new release of last, and not another program.
func sameApp(last, next *revision.Revision, file string) bool {
	if file != "" && file == last.File {
		return true
	}
	// A program on PATH, such as npm, is another app in another folder.
	folders := func(r *revision.Revision) []string { return []string{r.Spec.Cwd, r.Cwd} }
	sameFolder := slices.ContainsFunc(folders(next), func(folder string) bool { return slices.Contains(folders(last), folder) })
	if last.Spec.Script == next.Spec.Script && sameFolder {
		return true
	}
	own, err := filepath.EvalSymlinks(next.DeclaredPath())
	return err == nil && (own == last.Script || last.DeclaredPath() == next.DeclaredPath())
}
