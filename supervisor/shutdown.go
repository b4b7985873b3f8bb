package supervisor

import (
	"errors"
	"fmt"
	"log"

	"gpm/ipc"
)

// ErrShutDown is the cause of Ended after a shutdown that was asked for.
var ErrShutDown = errors.New("shut down")

// shutDown stops every app, and has the keeper exit with this daemon. It returns ErrShutDown if all went well.
func (s *Supervisor) shutDown(report func(ipc.Progress)) error {
	s.admitting.Lock()
	s.closing = true
	var orders []*order
	for _, a := range s.all() {
		// The list stays as it was. All freeze before any stops, as one app's interrupted start would hold its dependents back.
		a.events.Post(func() { a.frozen = true })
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
