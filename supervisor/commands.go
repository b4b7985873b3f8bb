package supervisor

import (
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

var errClosing = &ipc.Error{Message: "the daemon is shutting down or being updated; try again in a moment"}

// Accept begins a verb, whose progress goes to report, which must not wait. What it
// returns waits for the result. An error is an *ipc.Error, and means that nothing has changed.
func (s *Supervisor) Accept(verb ipc.Verb, command *ipc.Command, report func(ipc.Progress)) (func() *ipc.Result, error) {
	if verb == ipc.Kill {
		return func() *ipc.Result {
			s.end(s.shutDown(report))
			return &ipc.Result{OK: true, Instances: []ipc.Instance{}}
		}, nil
	}
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if verb == ipc.Save && !s.closing {
		return func() *ipc.Result { return &ipc.Result{OK: true, Instances: []ipc.Instance{}} }, s.snapshot(command.Force, report)
	}
	orders, err := s.admit(verb, command)
	if err != nil {
		return nil, err
	}
	var failures []*ipc.Error
	for _, fault := range s.damage {
		if verb == ipc.Resurrect {
			failures = append(failures, &ipc.Error{Message: fault.Error()})
		} else {
			report(ipc.Progress{App: "gpm", Warning: true, Message: fault.Error()})
		}
	}
	s.damage = nil
	s.dispatch(verb, orders, report)
	return func() *ipc.Result {
		result := &ipc.Result{Errors: append(failures, failuresOf(orders, !command.NoWait)...), Instances: []ipc.Instance{}}
		result.OK = len(result.Errors) == 0
		var concerned []match
		for _, o := range orders {
			if s.named(o.app.name) == o.app {
				concerned = append(concerned, match{app: o.app})
			}
		}
		for _, described := range s.describe(concerned, false) {
			result.Instances = append(result.Instances, described.Instances...)
		}
		return result
	}, nil
}

// admit checks the whole command before any app is touched.
func (s *Supervisor) admit(verb ipc.Verb, command *ipc.Command) ([]*order, error) {
	if s.closing {
		return nil, errClosing
	}
	switch verb {
	case ipc.Start, ipc.Restart, ipc.Reload:
		orders, err := s.admitDeployments(verb, command)
		if err != nil {
			return nil, err
		}
		return s.withDependencies(orders)
	case ipc.Resurrect:
		return s.admitResurrection(!s.ephemeral), nil
	case ipc.Rollback:
		return s.admitDeployments(verb, &ipc.Command{
			Targets: command.Targets, Changes: command.Changes, Revision: command.Revision, AcceptPorts: command.AcceptPorts,
		})
	}
	if len(command.Targets) == 0 {
		return nil, errNoTarget
	}
	matches, err := s.match(command.Targets)
	var orders []*order
	for _, m := range matches {
		body, known := map[ipc.Verb]func(*task) error{
			ipc.Stop:       func(t *task) error { return t.stop(m.ids) },
			ipc.Delete:     func(t *task) error { return t.delete(m.ids) },
			ipc.Scale:      func(t *task) error { return t.scale(command.Count) },
			ipc.Reset:      func(t *task) error { return t.reset(m.ids) },
			ipc.SendSignal: func(t *task) error { return t.signal(m.ids, command.Signal, command.Server) },
			ipc.Flush:      (*task).flush,
		}[verb]
		if !known {
			return nil, &ipc.Error{Message: fmt.Sprintf("there is no verb %q", verb)}
		}
		orders = append(orders, &order{app: m.app, body: body})
	}
	return orders, err
}

func (s *Supervisor) add(first *revision.Revision) *app {
	first.Number = 1
	a := s.newApp(state{
		lasting: lasting{Created: time.Now(), Current: 1, Latest: 1, Count: first.Count, Begun: first.Spec.Autostart, Owed: first.Spec.Autostart}, Revisions: map[int]*revision.Revision{1: first},
	})
	a.grow(a.Count)
	s.launch(a)
	return a
}

func (s *Supervisor) launch(a *app) {
	a.save() // The app's record is in the keeper before any of its processes.
	a.publish()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps[a.key] = a
	go a.run()
}
