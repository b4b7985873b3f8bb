// Package ingress runs gpm's HTTP proxies, and puts the instances of apps behind them.
//
// It has no policy: package proxymodel decides everything. One actor owns that model and never waits.
// Each proxy and each app has a queue of its own for the work that can wait, such as a call to the keeper.
package ingress

import (
	"context"
	"os"
	"slices"
	"time"

	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/ingress/proxymodel"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/traffic"
)

// Manager runs the proxies of one daemon. It is safe for concurrent use.
type Manager struct {
	actor *actor.Actor

	// The rest belongs to the actor.
	table   proxymodel.Table
	apps    map[*proxymodel.App]*App
	changed []*proxymodel.App // in this pass
	runners map[*proxymodel.Process]*runner
	waiters []*waiter
}

// waiter is a goroutine that waits for a condition on the model.
type waiter struct {
	holds func() bool
	done  chan struct{}
}

// NewManager returns a manager that has no app yet.
func NewManager() *Manager {
	m := &Manager{
		table:   proxymodel.Table{Binary: proc.OwnBinary(), UID: uint32(os.Geteuid())},
		apps:    map[*proxymodel.App]*App{},
		runners: map[*proxymodel.Process]*runner{},
	}
	m.actor = actor.New(m.pass)
	return m
}

func (m *Manager) pass(batch func()) {
	m.table.Clock = model.Clock{Now: time.Now()}
	batch()
	for _, effect := range m.table.Step() {
		m.begin(effect)
	}
	for _, app := range m.changed {
		if !app.IsListed() { // The app may have been deleted. If not, its next change enters it again.
			delete(m.apps, app)
		}
	}
	m.changed = nil
	m.waiters = slices.DeleteFunc(m.waiters, func(w *waiter) bool {
		if !w.holds() {
			return false
		}
		close(w.done)
		return true
	})
	m.actor.WakeAt(m.table.Clock.Alarm)
}

// begin hands an effect to whatever carries it out, and does not wait.
func (m *Manager) begin(effect proxymodel.Effect) {
	switch e := effect.(type) {
	case proxymodel.Spawn:
		m.runners[e.Process] = newRunner(m.apps[e.Process.Owner], e.Process)
		m.runners[e.Process].spawn(e.Account)
	case proxymodel.Retire:
		m.runners[e.Process].retire(e.By)
	case proxymodel.Stop:
		m.runners[e.Process].stop(e.KillAt)
	case proxymodel.Kill:
		m.runners[e.Process].kill()
	case proxymodel.Release:
		m.runners[e.Process].release()
	case proxymodel.SendRoute:
		routes := channel.ProxyFields{App: e.App, Version: e.Version, Routing: e.Routing}
		message := channel.Message{Type: channel.Routes, ProxyFields: routes}
		m.runners[e.Process].send(message)
	case proxymodel.SendServe:
		m.runners[e.Process].send(channel.Message{Type: channel.Serve})
	case proxymodel.SendDrain:
		message := traffic.DrainMessage(e.By)
		message.Replaced = e.Replaced
		m.runners[e.Process].send(message)
	case proxymodel.Steer:
		m.apps[e.App].steerPorts(e.Sockets)
	case proxymodel.CloseSocket:
		m.apps[e.App].closeSocket(e.Address)
	case proxymodel.Notify:
		m.apps[e.App].report.Tell(e.Notice)
	case proxymodel.ReportCrash:
		m.apps[e.App].report.Crashed(e.Incident)
	}
}

// call runs work on the actor. It returns once the effects that follow from the work have begun.
func (m *Manager) call(work func()) {
	w := &waiter{holds: func() bool { return true }, done: make(chan struct{})}
	m.actor.Post(func() {
		work()
		m.waiters = append(m.waiters, w)
	})
	<-w.done
}

// await returns once a condition holds, or with the error of ctx. The condition runs on the actor, after each step.
func (m *Manager) await(ctx context.Context, holds func() bool) error {
	w := &waiter{holds: holds, done: make(chan struct{})}
	m.actor.Post(func() { m.waiters = append(m.waiters, w) })
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
		m.actor.Call(func() {
			m.waiters = slices.DeleteFunc(m.waiters, func(other *waiter) bool { return other == w })
		})
		return ctx.Err()
	}
}
