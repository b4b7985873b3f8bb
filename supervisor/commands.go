package supervisor

import (
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// ErrShutDown is the cause of Ended after a shutdown that was asked for.
var ErrShutDown = errors.New("shut down")

var errClosing = &ipc.Error{Message: "the daemon is shutting down or being updated; try again in a moment"}

// order is a command's work for one app.
type order struct {
	app      *app               // nil until it is added
	next     *revision.Revision // what it is expected to deploy
	declared bool
	body     func(*task) error

	after   []*order // those that must end first
	ended   chan struct{}
	failure *ipc.Error
}

func (o *order) name() string { return o.next.Spec.Name }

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
		return s.admitDeployments(verb, &ipc.Command{Targets: command.Targets, Changes: command.Changes, Revision: command.Revision})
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
			ipc.SendSignal: func(t *task) error { return t.signal(m.ids, command.Signal) },
			ipc.Flush:      (*task).flush,
		}[verb]
		if !known {
			return nil, &ipc.Error{Message: fmt.Sprintf("there is no verb %q", verb)}
		}
		orders = append(orders, &order{app: m.app, body: body})
	}
	return orders, err
}

// dispatch returns once every app has stored its order.
func (s *Supervisor) dispatch(verb ipc.Verb, orders []*order, report func(ipc.Progress)) {
	passing := verb == ipc.Reset || verb == ipc.SendSignal || verb == ipc.Flush
	ends := verb == ipc.Stop || verb == ipc.Delete || verb == ipc.Kill
	if ends {
		stopDependentsFirst(orders)
	}
	for _, o := range orders {
		if o.ended = make(chan struct{}); o.app == nil {
			o.app = s.add(o.next)
		}
	}
	var accepted sync.WaitGroup
	turns := turnsFor(len(orders))
	for _, o := range orders {
		t := &task{app: o.app, body: o.body, progress: report, turns: turns, done: func(err error) {
			if err == nil && !passing && !o.app.deleted && o.app.unsaved != nil {
				err = fmt.Errorf("that is done, but a reboot would undo it until gpm can save it: %w", o.app.unsaved)
			}
			o.failure = failureOf(o.app.name, err)
			close(o.ended)
		}}
		event := func() {
			o.app.frozen = o.app.frozen || verb == ipc.Kill // The list stays as it was.
			o.app.enqueue(t)
		}
		if ends {
			t.cancels = string(verb)
		} else if passing { // They wait for nothing, so they need not wait their turn.
			event = func() { t.run(nil) }
		}
		accepted.Go(func() {
			if !o.app.call(event) {
				t.done(errDeleted)
			}
		})
	}
	accepted.Wait()
}

// failuresOf lists those that the orders have had so far, or waits for all.
func failuresOf(orders []*order, wait bool) (failures []*ipc.Error) {
	for _, o := range orders {
		if wait {
			<-o.ended
		}
		select {
		case <-o.ended:
			if o.failure != nil {
				failures = append(failures, o.failure)
			}
		default:
		}
	}
	return failures
}

func failureOf(app string, err error) *ipc.Error {
	if failure, known := errors.AsType[*ipc.Error](err); known || err == nil {
		return failure
	}
	failure := &ipc.Error{App: app, Message: err.Error()}
	if fault, inKey := errors.AsType[*ipc.KeyError](err); inKey {
		failure.Key = fault.Key
	}
	return failure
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

// shutDown stops every app, and has the keeper exit with this daemon. It returns ErrShutDown if all went well.
func (s *Supervisor) shutDown(report func(ipc.Progress)) error {
	s.admitting.Lock()
	s.closing = true
	var orders []*order
	for _, a := range s.all() {
		orders = append(orders, &order{app: a, body: func(t *task) error { return t.stop(nil) }})
	}
	s.dispatch(ipc.Kill, orders, report)
	s.admitting.Unlock()
	for _, failure := range failuresOf(orders, true) {
		report(ipc.Progress{App: failure.App, Warning: true, Message: failure.Message})
	}
	s.errands.Range(func(key, running any) bool {
		if e, started := running.(*errand); started && e.root.Load() != nil {
			s.endErrand(fmt.Sprint(key), *e.root.Load())
		}
		return true
	})
	if err := s.removeRunRoots(); err != nil {
		log.Print(err)
	}
	if err := s.keeper.Quit(); err != nil {
		return err
	}
	return ErrShutDown
}
