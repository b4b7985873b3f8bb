package traffic

import (
	"reflect"
	"slices"

	"gpm/logs"
	"gpm/supervisor/internal/channel"
)

// routes is what a proxy has been told of one app, and what it has answered.
type routes struct {
	routing  *channel.Routing
	version  int
	followed int   // the last version that it has confirmed
	busy     []int // the former backends that still have requests
	active   int   // the requests in flight, during a pause
	inHand   int   // those and the tunnels, at the last tally
}

func (r *routes) confirmed() bool { return r == nil || r.followed == r.version }

func (p *proxyProcess) routesOf(app *Proxy) *routes { return p.routes[app.site.Name()] }

func (f *front) listen(process *proxyProcess, conn *channel.Conn) {
	_ = conn.Serve(func(m channel.Message) { // Whatever has ended it, the proxy dials again.
		if m.App == "" { // An earlier release's has no other tenant.
			m.App = process.site.Name()
		}
		if m.Type == channel.Requests || m.Type == channel.Log {
			f.pass(m)
			return
		}
		defer f.change()()
		if r := process.routes[m.App]; m.Type == channel.Routed && r != nil && m.Version == r.version {
			r.followed, r.busy, r.active = m.Version, m.Busy, m.Count
		} else if m.Type == channel.InHand && r != nil {
			r.inHand = m.Count
		} else if t := f.tenants[m.App]; m.Type == channel.Knock && t != nil && t.app.plan.Knock != nil {
			t.app.plan.Knock("a client has come")
		} else if m.Type == channel.Attached {
			process.attach(conn, m)
		}
	}, func(channel.Envelope) {})
}

func (f *front) pass(m channel.Message) {
	f.doors.mu.Lock()
	t := f.tenants[m.App]
	if f.doors.mu.Unlock(); t == nil {
		return
	}
	for i := range m.Reports {
		t.app.report.Counted(&m.Reports[i])
	}
	for _, line := range m.Lines {
		t.app.site.Note(logs.NoInstance, line)
	}
}

func (p *proxyProcess) attach(conn *channel.Conn, m channel.Message) {
	p.conn, p.counts, p.self, p.ready, p.instructed = conn, m.Counts, m.Proxy, true, false
	if p.routes = map[string]*routes{}; m.Proxy == nil {
		return
	}
	for _, name := range m.Proxy.Apps {
		p.routes[name] = new(routes)
	}
	for _, lease := range p.child.Leases() { // A client that has waited for it is handed over, with its address.
		p.child.Listening(lease.Inode, conn)
	}
}

// route comes before the order to serve, or the first requests would find no app.
func (f *front) route(p *proxyProcess) {
	if p.conn == nil {
		return
	}
	for name, r := range p.routes {
		if f.tenants[name] == nil && p.self != nil {
			p.send(name, r, nil)
			delete(p.routes, name)
		}
	}
	for name, t := range f.tenants {
		if p.routes[name] == nil && (p.self == nil && name != p.site.Name() || !p.mayServe(t)) {
			continue
		} else if p.routes[name] == nil {
			p.routes[name] = new(routes)
		}
		if routing := t.routingFor(p); !reflect.DeepEqual(routing, p.routes[name].routing) {
			p.send(name, p.routes[name], routing)
		}
	}
	if !p.instructed {
		p.instruct()
	}
}

func (p *proxyProcess) send(name string, r *routes, routing *channel.Routing) {
	p.version++
	r.routing, r.version = routing, p.version
	// It is told again when it attaches.
	_ = p.conn.Send(channel.Message{Type: channel.Routes, App: name, Version: r.version, Routing: routing})
}

// instruct tells it to serve or to drain, and returns its connection if it has one.
func (p *proxyProcess) instruct() []*channel.Conn {
	if p.conn == nil {
		return nil
	}
	m := channel.Message{Type: channel.Serve}
	if p.instructed = true; p.Retired {
		m = DrainMessage(p.drainBy)
		m.Replaced = p.replaced
	}
	_ = p.conn.Send(m) // It is told again when it attaches.
	return []*channel.Conn{p.conn}
}

func (p *proxyProcess) hasBackends() bool {
	r := p.routes[p.site.Name()]
	return r != nil && r.routing != nil && len(r.routing.Backends) > 0
}

// mayUse reports whether the front has a request on an app's backend, or may still send it one.
func (f *front) mayUse(app *Proxy, serial int) bool {
	return slices.ContainsFunc(f.processes, func(p *proxyProcess) bool {
		r := p.routesOf(app)
		busy := r != nil && slices.Contains(r.busy, serial)
		return p.closing() || p.ready && (p.conn == nil || !r.confirmed() || busy)
	})
}

// activity counts the requests in flight on an app that is paused.
func (f *front) activity(app *Proxy) (active int, heard bool) {
	for _, p := range f.processes {
		r := p.routesOf(app)
		// An earlier release's proxy knows no pause.
		if p.ready && (p.self == nil || !r.confirmed()) {
			return 0, false
		} else if r != nil {
			active += r.active
		}
	}
	return active, true
}
