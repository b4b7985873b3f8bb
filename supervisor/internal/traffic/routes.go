package traffic

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
)

// routes is what a proxy has been told, and what it has answered.
type routes struct {
	conn     *channel.Conn
	counts   bool // an earlier release's does not, and knows no canary
	routing  *channel.Routing
	version  int
	followed int   // the last version that it has confirmed
	busy     []int // the former backends that still have requests
}

func (p *Proxy) listen(process *proxyProcess, conn *channel.Conn) {
	_ = conn.Serve(func(m channel.Message) { // Whatever has ended it, the proxy dials again.
		if m.Type == channel.Requests {
			for i := range m.Reports {
				p.report.Counted(&m.Reports[i])
			}
			return
		}
		defer p.change()()
		switch m.Type {
		case channel.Attached:
			process.routes, process.ready = routes{conn: conn, counts: m.Counts}, true
			process.instruct()
		case channel.Routed:
			process.followed, process.busy = m.Version, m.Busy
		}
	}, func(channel.Envelope) {})
}

// instruct tells it to serve or to drain, and returns its connection if it has one.
func (p *proxyProcess) instruct() []*channel.Conn {
	if p.conn == nil {
		return nil
	}
	m := channel.Message{Type: channel.Serve}
	if p.Retired {
		m = DrainMessage(p.drainBy)
	}
	_ = p.conn.Send(m) // It is told again when it attaches.
	return []*channel.Conn{p.conn}
}

func (p *Proxy) routingFor(f *front, process *proxyProcess) *channel.Routing {
	spec := &f.settings.Spec
	routing := &channel.Routing{Trusted: f.settings.Trusted, Hold: time.Duration(spec.ListenTimeout)}
	if spec.Balance == ipc.Sticky { // Cookies ignore ports, so each app has its own name for it.
		routing.Cookie = fmt.Sprintf("gpm_%08x", crc32.ChecksumIEEE([]byte(p.site.Name)))
	}
	for _, t := range p.plan.Targets {
		// The last clients of one that retires are served by the instances that stay for them.
		stays := process.Retired && t.Draining && !p.drained[t.Key]
		untried := t.Canary && (t.Weight == 0 || !process.counts)
		if t.Proxy != f.address || t.Draining && !stays || untried {
			continue
		}
		backend := channel.Backend{Serial: t.Serial, Index: t.Index, Address: t.Backend}
		if routing.Backends = append(routing.Backends, backend); t.Canary {
			routing.Canary, routing.Percent = append(routing.Canary, t.Serial), p.plan.canaryPercent()
		}
	}
	return routing
}

func (r *routes) route(routing *channel.Routing) {
	if r.conn != nil && !reflect.DeepEqual(routing, r.routing) {
		r.routing, r.version = routing, r.version+1
		// It is told again when it attaches.
		_ = r.conn.Send(channel.Message{Type: channel.Routes, Version: r.version, Routing: routing})
	}
}

func (r *routes) hasBackends() bool { return r.routing != nil && len(r.routing.Backends) > 0 }

// mayUse reports whether the front, if there is one, has a request on a backend or may still send it one.
func (f *front) mayUse(serial int) bool {
	return f != nil && slices.ContainsFunc(f.processes, func(p *proxyProcess) bool {
		unconfirmed := p.routing == nil || p.followed != p.version
		return p.Retired || p.ready && (unconfirmed || slices.Contains(p.busy, serial))
	})
}
