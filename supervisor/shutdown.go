package supervisor

import (
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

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
	s.killStrays()
	if err := s.clearRunRoots(); err != nil {
		log.Print(err)
	}
	if err := s.keeper.Quit(); err != nil {
		return err
	}
	return ErrShutDown
}

// killStrays ends the orphans that have shed every mark of their instance. They are the keeper's last children.
func (s *Supervisor) killStrays() {
	for deadline := time.Now().Add(unkillableAfter); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		table, err := s.scanner.Scan()
		if err != nil || len(table.Children(s.keeperPID)) <= 1 {
			return
		}
		for _, stray := range table.Children(s.keeperPID) {
			if stray.PID != os.Getpid() {
				_ = syscall.Kill(stray.PID, syscall.SIGKILL) // Whatever stays is in the next scan.
			}
		}
	}
}
