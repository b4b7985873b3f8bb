package supervisor

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/readiness"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/proxy"
)

// A proxy is a process of its app, in a slot of its own. There is one for each
// address in use, so two while a reload moves the app to another address.

// routes is what a proxy process has been told, and what it has answered.
type routes struct {
	conn     *channel.Conn
	routing  *channel.Routing
	version  int
	followed int   // the last version that it has confirmed
	busy     []int // the former backends that still have requests
}

func (p *process) isProxy() bool { return p.Index == logs.NoInstance }

func (a *app) proxySlot(address port.Address) *slot {
	if a.proxies[address] == nil {
		r := revision.OfProxy(address, os.Args[0], proxy.Arg, a.name)
		r.Account, r.Env["GPM_HOME"] = cmp.Or(a.rolling, a.current()).Account, a.home
		a.proxies[address] = &slot{ID: -1, Index: logs.NoInstance, Wanted: true, proxy: r}
	}
	return a.proxies[address]
}

func (a *app) needsProxy(address port.Address) bool {
	coming := a.rolling
	if coming == nil && a.wanted() {
		coming = a.current()
	}
	return coming != nil && coming.Proxy == address ||
		slices.ContainsFunc(a.Processes, func(p *process) bool { return p.live() && p.revision.Proxy == address })
}

// tendProxies keeps the proxies that are needed running, and retires the rest.
func (a *app) tendProxies() {
	if r := a.current(); r.Proxied() && a.rolling == nil && a.wanted() {
		a.proxySlot(r.Proxy)
	}
	for address, s := range a.proxies {
		if s.Wanted = a.needsProxy(address); s.Wanted {
			a.fill(s, s.proxy)
			continue
		}
		for _, p := range s.processes {
			a.retire(p, "no instance is behind it", stopDrain)
		}
		if len(s.processes) == 0 {
			delete(a.proxies, address)
		}
	}
}

// awaitProxy starts the proxy of a revision, unless it runs.
func (t *task) awaitProxy(r *revision.Revision) (err error) {
	if !r.Proxied() {
		return nil
	}
	s := t.proxySlot(r.Proxy)
	p := s.occupant()
	if p == nil {
		s.want()
		if p, err = t.spawn(s, s.proxy, 0, readiness.Expected{}, false); err != nil {
			t.failedToSpawn(s, s.proxy, err)
			return err
		}
	}
	if err = t.await(func() bool { return p.Phase != starting }); err == nil && p.failure != nil {
		return p.failure
	}
	return err
}

// awaitUnneededProxies waits until the proxies that nothing is behind have let go of their addresses.
func (t *task) awaitUnneededProxies() error {
	t.tendProxies()
	return t.awaitGone(slices.DeleteFunc(slices.Clone(t.Processes), func(p *process) bool { return !p.isProxy() || p.live() }))
}

// routeProxies tells each proxy its backends, and returns those that should get connections.
func (a *app) routeProxies(servers []*process) (fronts []*process) {
	direct := slices.ContainsFunc(servers, func(p *process) bool { return p != nil && !p.revision.Proxied() })
	for _, address := range slices.SortedFunc(maps.Keys(a.proxies), func(a, b port.Address) int { return cmp.Compare(a.String(), b.String()) }) {
		s := a.proxies[address]
		for _, p := range s.processes {
			a.route(p, address, servers)
		}
		// While an app moves behind a proxy, its old instances serve the address until the proxy can.
		if p := s.server(); p == nil || !direct || p.routes.routing != nil && len(p.routes.routing.Backends) > 0 {
			fronts = append(fronts, p)
		}
	}
	return fronts
}

func (a *app) route(front *process, address port.Address, servers []*process) {
	if front.routes.conn == nil {
		return
	}
	if front.Phase == draining { // Its last clients are served by instances that stay for them.
		servers = slices.DeleteFunc(slices.Clone(a.Processes), func(p *process) bool { return p.Phase != draining || p.pursued != "" })
	}
	settings := a.current()
	if a.rolling != nil && (!a.Proven || settings.Proxy != address) {
		settings = a.rolling
	}
	routing := &channel.Routing{Trusted: settings.Trusted, Hold: time.Duration(settings.Spec.ListenTimeout)}
	if settings.Spec.Balance == ipc.Sticky { // Cookies ignore ports, so each app has its own name for it.
		routing.Cookie = fmt.Sprintf("gpm_%08x", crc32.ChecksumIEEE([]byte(a.name)))
	}
	for _, p := range servers {
		if p != nil && p.revision.Proxy == address {
			routing.Backends = append(routing.Backends, channel.Backend{Serial: p.Serial, Index: p.Index, Address: p.Backend})
		}
	}
	if told := &front.routes; !reflect.DeepEqual(routing, told.routing) {
		told.routing, told.version = routing, told.version+1
		_ = told.conn.Send(channel.Message{Type: channel.Routes, Version: told.version, Routing: routing}) // It is told again when it attaches.
	}
}

// proxyUses reports whether a proxy has a request on a retired instance, or may still send it one.
func (a *app) proxyUses(p *process) bool {
	s := a.proxies[p.revision.Proxy]
	return s != nil && s.find(func(front *process) bool {
		told := &front.routes
		return front.Phase == draining || front.Phase == serving && (told.routing == nil || told.followed != told.version || slices.Contains(told.busy, p.Serial))
	}) != nil
}

// findBackend notes where the process listens on its private port, and reports whether it does.
func (p *process) findBackend() bool {
	for _, address := range p.Bound {
		if address.TCP.Port() == p.PrivatePort && p.Backend == "" {
			_, p.Backend = address.Dialable()
		}
	}
	return p.Backend != ""
}

// publicAddresses puts the proxy's address in the place of the private port.
func publicAddresses(addresses []port.Address, private uint16, r *revision.Revision) []port.Address {
	for i, address := range addresses {
		if private != 0 && address.TCP.Port() == private {
			addresses[i] = r.Proxy
		}
	}
	return slices.Compact(addresses)
}
