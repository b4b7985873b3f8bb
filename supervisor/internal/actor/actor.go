// Package actor runs functions one at a time, in the order posted, so that what they share needs no lock.
// An actor has a goroutine only while it has work.
package actor

import (
	"sync/atomic"
	"time"
)

// Actor is safe for concurrent use, except where a method says otherwise.
type Actor struct {
	inbox   Mailbox[func()]
	running atomic.Bool
	pass    func(batch func())
	timer   *time.Timer
}

// New returns an actor. It runs each batch of posted functions through pass, which may work before and after.
func New(pass func(batch func())) *Actor { return &Actor{pass: pass} }

// Serial returns an actor that only runs what is posted.
func Serial() *Actor { return New(func(batch func()) { batch() }) }

// Post queues work, and never waits.
func (a *Actor) Post(work func()) {
	a.inbox.Post(work)
	if a.running.CompareAndSwap(false, true) {
		go a.run()
	}
}

// Call posts work, and waits until the work has run. It must not be called from the actor's own work.
func (a *Actor) Call(work func()) {
	done := make(chan struct{})
	a.Post(func() {
		defer close(done)
		work()
	})
	<-done
}

// Wake makes the actor run a pass.
func (a *Actor) Wake() { a.Post(func() {}) }

// WakeAt schedules a pass, and cancels the pass that was scheduled before. A zero time only cancels.
// It must be called from the actor's own work.
func (a *Actor) WakeAt(t time.Time) {
	if a.timer != nil {
		a.timer.Stop()
	}
	if !t.IsZero() {
		a.timer = time.AfterFunc(time.Until(t), a.Wake)
	}
}

// Freeze waits until all that was posted before has had its pass, and stops the actor for good.
func (a *Actor) Freeze() {
	frozen := make(chan struct{})
	a.Post(func() {
		a.pass = func(func()) {
			close(frozen)
			select {}
		}
		a.Wake()
	})
	<-frozen
}

func (a *Actor) run() {
	for {
		for batch := a.inbox.Take(); len(batch) > 0; batch = a.inbox.Take() {
			a.pass(func() {
				for _, work := range batch {
					work()
				}
			})
		}
		// A Post since the last Take has found the actor running, and so has started no goroutine.
		a.running.Store(false)
		if a.inbox.isEmpty() || !a.running.CompareAndSwap(false, true) {
			return
		}
	}
}
