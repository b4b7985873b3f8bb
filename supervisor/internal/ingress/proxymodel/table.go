// Package proxymodel decides the life of gpm's proxies, and what each proxy is told.
// It is plain data: it does no I/O, reads no clock and starts no goroutine.
//
// A listener is an address on which apps need a proxy. Each of those apps has a route on the listener.
// The listener's socket is among the ports of one app, its owner, so an app can move behind a proxy on its own port.
// An owner that is deleted keeps the socket for as long as other apps need the listener.
//
// The caller sets the clock, reports what has happened, calls [Table.Step], and carries out the effects.
// These promises then hold:
//   - A listener that an app needs has one proxy in service, or has one on the way. No other listener has any.
//   - A proxy has its routes before it is told to serve.
//   - A proxy is recorded as retired, and gets no new connection, before it is told to drain.
//   - A proxy that an app's user can look into is sent no key. No app is added to a proxy of another user.
package proxymodel

import (
	"slices"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/sockets/addr"
)

// Table holds the listeners of one daemon. Only one goroutine at a time may use a table and its parts.
type Table struct {
	Clock model.Clock
	// Binary identifies the daemon's program file, and UID is the daemon's user.
	Binary string
	UID    uint32

	listeners  []*listener
	lastSerial int
	replanned  []*App // the apps that have had a new plan since the last step
	effects    []Effect
}

// Step makes every decision that is due, and returns the effects in the order in which they must begin.
// Clock.Alarm then says when to step again.
func (t *Table) Step() []Effect {
	for _, l := range t.listeners {
		if l.changed || !l.alarm.IsZero() && !t.Clock.Now.Before(l.alarm) {
			l.reconcile()
		}
		if !l.alarm.IsZero() {
			t.Clock.WakeAt(l.alarm)
		}
	}
	for _, app := range t.replanned {
		app.steer()
	}
	t.replanned = nil
	t.listeners = slices.DeleteFunc(t.listeners, (*listener).isEmpty)

	effects := t.effects
	t.effects = nil
	return effects
}

func (t *Table) emit(effect Effect) { t.effects = append(t.effects, effect) }

// listenerOn adds a listener if the address has none. The next step reconciles the listener.
func (t *Table) listenerOn(address addr.Address) *listener {
	i := slices.IndexFunc(t.listeners, func(l *listener) bool { return l.address == address })
	if i < 0 {
		i = len(t.listeners)
		t.listeners = append(t.listeners, &listener{table: t, address: address})
	}
	t.listeners[i].changed = true
	return t.listeners[i]
}
