package supervisor

import (
	"errors"
	"fmt"
	"time"

	"gpm/ipc"
)

// ErrUpdate is the cause of Ended when another binary is to take over.
var ErrUpdate = errors.New("making way for an update")

const longestUpdateWait = time.Minute

// Update waits until no command is under way, and ends this daemon in favour of one from binary.
func (s *Supervisor) Update(binary string, report func(ipc.Progress)) error {
	deadline, told := time.Now().Add(longestUpdateWait), map[*app]bool{}
	for ; ; time.Sleep(20 * time.Millisecond) {
		busy, err := s.updateIfIdle(binary)
		switch {
		case busy == nil:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("a command on %s has not ended within %s; update when it has", busy.name, longestUpdateWait)
		case !told[busy]:
			told[busy] = true
			report(ipc.Progress{App: busy.name, Message: "waiting for its command to end"})
		}
	}
}

func (s *Supervisor) updateIfIdle(binary string) (busy *app, _ error) {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if s.closing {
		return nil, errClosing
	}
	for _, a := range s.all() {
		a.call(func() {
			if len(a.tasks) > 0 {
				busy = a
			}
		})
	}
	if busy != nil {
		return busy, nil
	} else if err := s.keeper.Update(binary); err != nil {
		return nil, err
	}
	s.closing = true
	s.end(ErrUpdate)
	return nil, nil
}

// FailedUpdate says why this daemon runs in place of one from another binary, if it does.
func (s *Supervisor) FailedUpdate() string { return s.keeper.FailedUpdate }

// Suspend stops every app's goroutine for good between two passes, where the keeper has all that it knows.
func (s *Supervisor) Suspend() {
	for _, a := range s.all() {
		parked := make(chan struct{})
		park := func() {
			close(parked)
			select {}
		}
		if a.events.Post(func() { a.committed = append(a.committed, park) }) {
			<-parked
		}
	}
}
