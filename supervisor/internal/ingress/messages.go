package ingress

import (
	"gpm/logs"
	"gpm/supervisor/internal/channel"
)

// send never waits. It runs on the manager's actor.
func (r *runner) send(m channel.Message) {
	_ = r.conn.Send(m) // A proxy that has hung up is told everything again when it attaches.
}

// listen reads one connection from the proxy. A message has had its effect before the next is read.
func (r *runner) listen(conn *channel.Conn) {
	<-r.known
	// Whatever ends the connection, the proxy dials again.
	_ = conn.Serve(func(m channel.Message) { r.hear(conn, m) }, func(channel.Envelope) {})
}

func (r *runner) hear(conn *channel.Conn, m channel.Message) {
	switch m.Type {
	case channel.Attached:
		r.attach(conn, m.Proxy)
	case channel.Routed:
		r.manager.actor.Call(func() { r.process.Routed(m.Version, m.Busy, m.Count) })
	case channel.InHand:
		r.manager.actor.Call(func() { r.process.Counted(m.App, m.Count) })
	case channel.Wake:
		r.manager.actor.Call(func() {
			if app := r.appNamed(m.App); app != nil && app.plan.Wake != nil {
				app.plan.Wake("a client has come")
			}
		})
	case channel.Requests, channel.Log:
		var app *App
		r.manager.actor.Call(func() { app = r.appNamed(m.App) })
		if app != nil {
			app.record(m)
		}
	}
}

// appNamed returns nil for an app that has no route in the proxy. It runs on the manager's actor.
func (r *runner) appNamed(name string) *App { return r.manager.apps[r.process.AppNamed(name)] }

func (r *runner) attach(conn *channel.Conn, identity *channel.Proxy) {
	// A connection that has waited for the proxy is handed over, and so keeps its client's address.
	if identity != nil {
		for _, lease := range r.child.Leases() {
			r.child.Listening(lease.Inode, conn)
		}
	}
	r.manager.actor.Call(func() {
		r.conn = conn
		r.process.Attached(identity)
	})
}

// record takes a proxy's counts of requests, and its lines for the app's log.
func (a *App) record(m channel.Message) {
	for i := range m.Reports {
		a.report.Counted(&m.Reports[i])
	}
	for _, line := range m.Lines {
		a.spawner.Note(logs.NoInstance, line)
	}
}
