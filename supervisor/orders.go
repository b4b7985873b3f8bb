package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// order is a command's work for one app.
type order struct {
	app  *app               // nil until it is added
	next *revision.Revision // what it is expected to deploy
	body func(*task) error

	after   []*order // those that must end first
	ended   chan struct{}
	failure *ipc.Error
}

func (o *order) name() string { return o.next.Spec.Name }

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
		event := func() { o.app.enqueue(t) }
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

func (o *order) failed() bool { return o.failure != nil }

func (t *task) awaitOrders(orders []*order) error {
	if len(orders) == 0 {
		return nil
	}
	return t.aside(func(ctx context.Context) error {
		for _, o := range orders {
			select {
			case <-o.ended:
			case <-ctx.Done():
			}
		}
		return nil
	})
}
