package proxymodel

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/sockets/addr"
)

// world plays the keeper, the kernel and the proxies, and checks each effect against the promises.
type world struct {
	random *rand.Rand
	now    time.Time
	binary int
	serial int // of the last instance
	faults bool
	seen   map[string]int
	trace  []string

	apps    []*fakeApp
	proxies []*fakeProxy // those that the keeper holds, oldest first
	holders map[addr.Address]*fakeApp
	// blocked has the addresses on which every spawn fails.
	blocked map[addr.Address]bool

	// The rest is lost with the daemon.
	table    *Table
	answers  []func() // to effects; they come in any order
	steered  map[*App]Sockets
	failures map[addr.Address]failures
}

// failures is a lower bound on the back-off of an address.
type failures struct {
	count     int
	notBefore time.Time
}

type fakeProxy struct {
	serial  int
	address addr.Address
	owner   *fakeApp
	started time.Time
	uid     uint32
	binary  int

	exposed, anonymous bool
	hangs, exited      bool
	recordedRetired    bool
	routes             map[string]*channel.Routing
	busy               map[string]int // the backend that has a request, by app

	connection
}

// connection is the part of a proxy that is lost with the daemon.
type connection struct {
	process  *Process
	attached bool
	inbox    []Effect
	versions map[string]int
	retireBy time.Time
	drained  bool
	// mayHurry is set if no app has run on the address at some moment of the drain.
	mayHurry bool
	// hadSuccessor is set if this daemon has found a newer proxy on the address.
	hadSuccessor bool
}

func (w *world) check(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}

// note counts an occurrence, and adds it to the trace that a failure prints.
func (w *world) note(what string, details ...any) {
	w.seen[what]++
	if w.trace != nil && len(details) > 0 {
		w.trace = append(w.trace, fmt.Sprint(w.now.Format("15:04:05.000 "), what, " ", details))
	}
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func pick[T any](w *world, among []T) (chosen T) {
	if len(among) == 0 {
		return chosen
	}
	return among[w.random.IntN(len(among))]
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !keep(each) })
}

func (w *world) later(answer func()) { w.answers = append(w.answers, answer) }

func (w *world) answerOne() {
	if len(w.answers) > 0 {
		i := w.random.IntN(len(w.answers))
		answer := w.answers[i]
		w.answers = slices.Delete(w.answers, i, i+1)
		answer()
	}
}

func (w *world) advance(by time.Duration) {
	w.now = w.now.Add(by)
	w.table.Clock.Now = w.now
}

func (w *world) proxyOf(process *Process) *fakeProxy {
	i := slices.IndexFunc(w.proxies, func(p *fakeProxy) bool { return p.process == process })
	w.check(i >= 0, "an effect names proxy %d, which the keeper does not hold", process.Serial)
	return w.proxies[i]
}

func (w *world) appOf(state *App) *fakeApp {
	return w.apps[slices.IndexFunc(w.apps, func(a *fakeApp) bool { return a.state == state })]
}

func (w *world) running(address addr.Address) []*fakeProxy {
	return where(w.proxies, func(p *fakeProxy) bool { return p.address == address && !p.exited })
}

func (w *world) isSteeredTo(p *fakeProxy) bool {
	return slices.Contains(w.steered[p.owner.state].Slots, p.serial)
}

// step reports whether the model had any effect.
func (w *world) step() bool {
	w.table.Clock = model.Clock{Now: w.now}
	for _, p := range w.proxies {
		isUsed := slices.ContainsFunc(w.apps, func(a *fakeApp) bool { return a.runsOn(p.address) })
		p.mayHurry = p.mayHurry || !p.retireBy.IsZero() && !isUsed
	}
	effects := w.table.Step()
	for _, effect := range effects {
		w.carryOut(effect)
	}
	alarm := w.table.Clock.Alarm
	w.check(alarm.IsZero() || alarm.After(w.now), "the model asks for a step in the past")
	return len(effects) > 0
}

func (w *world) carryOut(effect Effect) {
	switch e := effect.(type) {
	case Spawn:
		w.spawn(e)
	case Retire:
		w.retire(w.proxyOf(e.Process), e.By)
	case Stop:
		w.stop(w.proxyOf(e.Process))
	case Kill:
		p := w.proxyOf(e.Process)
		w.check(!p.attached, "proxy %d is killed though it is ready", p.serial)
		w.note("killed late", p.serial)
		w.later(func() { w.exit(p) })
	case Release:
		w.release(w.proxyOf(e.Process))
	case SendRoute:
		w.sendRoute(w.proxyOf(e.Process), e)
	case SendServe:
		w.sendServe(w.proxyOf(e.Process), e)
	case SendDrain:
		p := w.proxyOf(e.Process)
		w.check(p.recordedRetired && !w.isSteeredTo(p), "proxy %d is told to drain too early", p.serial)
		if e.By.Before(p.retireBy) {
			w.note("drain cut short", p.serial)
		}
		p.retireBy = e.By
		w.send(p, e)
	case Steer:
		w.steered[e.App] = e.Sockets
	case CloseSocket:
		w.closeSocket(e)
	case Notify:
		if e.Notice.Type == ipc.EventCrashLoop {
			w.note("crash loop")
		}
	case ReportCrash:
		w.note("crash reported", e.App.Name)
	default:
		w.check(false, "%T is no effect", effect)
	}
}

func (w *world) spawn(e Spawn) {
	address, owner := e.Process.Address, w.appOf(e.Process.Owner)
	w.note("spawn", e.Process.Serial, address, owner.name)
	w.check(w.holders[address] == nil || w.holders[address] == owner, "%s is in another app's ports", address)
	w.check(!slices.ContainsFunc(w.proxies, func(p *fakeProxy) bool { return p.serial == e.Process.Serial }),
		"serial %d is in use", e.Process.Serial)
	isAsked := slices.ContainsFunc(w.apps, func(a *fakeApp) bool { return a.isOpening(address) })
	w.check(isAsked || !w.now.Before(w.failures[address].notBefore), "a proxy starts during its back-off")
	w.check(!w.lacksKeys(address), "a proxy starts before the certificates are read")
	if owner.deleted {
		w.note("spawn for a deleted owner")
	}
	w.holders[address] = owner

	w.later(func() {
		if w.blocked[address] || w.faults && w.chance(5) {
			w.note("failed spawn", e.Process.Serial)
			w.countFailure(address)
			e.Process.SpawnFailed(errors.New("it is blocked"))
			return
		}
		p := &fakeProxy{
			serial: e.Process.Serial, address: address, owner: owner, started: w.now, binary: w.binary,
			hangs: w.faults && w.chance(5), routes: map[string]*channel.Routing{}, busy: map[string]int{},
			connection: connection{process: e.Process},
		}
		if e.Account != nil {
			p.uid = e.Account.Uid
		}
		w.proxies = append(w.proxies, p)
		e.Process.Spawned(-p.serial, w.now, "")
		w.later(func() { w.attach(p) })
	})
}

func (w *world) countFailure(address addr.Address) {
	backoff := model.BackoffAfter(new(ipc.Spec), w.failures[address].count, false)
	w.failures[address] = failures{count: backoff.Unstable, notBefore: w.now.Add(backoff.Delay)}
}

func (w *world) attach(p *fakeProxy) {
	if p.hangs || p.exited {
		return
	}
	w.note("attach", p.serial)
	p.attached = true
	p.versions = map[string]int{}
	if p.anonymous {
		p.process.Attached(nil)
		return
	}
	apps := slices.Sorted(maps.Keys(p.routes))
	p.process.Attached(&channel.Proxy{Binary: fmt.Sprint(p.binary), UID: p.uid, Apps: apps})
}

func (w *world) retire(p *fakeProxy, by time.Time) {
	w.note("retire", p.serial)
	w.check(p.retireBy.IsZero(), "proxy %d is retired twice", p.serial)
	w.check(!w.isSteeredTo(p), "proxy %d retires while it gets new connections", p.serial)
	isLast := !p.recordedRetired && !p.hadSuccessor && len(w.running(p.address)) == 1
	w.check(!isLast || !w.lacksKeys(p.address), "proxy %d retires before another can take its place", p.serial)
	p.retireBy = by
	w.later(func() {
		p.recordedRetired = true
		p.process.Retired()
		if w.chance(60) { // Otherwise a client stays until the deadline.
			w.later(func() {
				p.drained = true
				p.process.Drained()
			})
		}
	})
}

func (w *world) stop(p *fakeProxy) {
	switch {
	case p.drained:
		w.note("stop after a drain", p.serial)
	default:
		w.check(!w.now.Before(p.retireBy) || p.mayHurry, "proxy %d is stopped while it has clients", p.serial)
		w.note("stop at the deadline", p.serial)
	}
	w.later(func() { w.exit(p) })
}

func (w *world) exit(p *fakeProxy) {
	if p.exited {
		return
	}
	w.note("exit", p.serial)
	p.exited = true
	p.inbox = nil
	delete(w.failures, p.address) // The run may have been stable.
	p.process.Exited(ipc.Exit{Time: w.now, Code: 1}, nil)
}

func (w *world) release(p *fakeProxy) {
	w.check(p.exited && !w.isSteeredTo(p), "proxy %d is released while it is in use", p.serial)
	w.later(func() {
		w.proxies = where(w.proxies, func(other *fakeProxy) bool { return other != p })
		p.process.Released()
	})
}

func (w *world) closeSocket(e CloseSocket) {
	w.note("close socket", e.Address)
	w.check(w.holders[e.Address] == w.appOf(e.App), "%s closes a socket that it does not own", e.App.Name)
	w.check(len(w.running(e.Address)) == 0, "%s is closed under a proxy", e.Address)
	for _, a := range w.apps {
		w.check(!a.runsOn(e.Address), "%s is closed though %s runs there", e.Address, a.name)
	}
	delete(w.failures, e.Address)
	w.later(func() {
		delete(w.holders, e.Address)
		e.App.SocketClosed(e.Address)
	})
}

func (w *world) sendRoute(p *fakeProxy, e SendRoute) {
	if routing := e.Routing; p.exposed && routing != nil {
		w.check(routing.Challenges == nil, "an exposed proxy is sent a challenge")
		if routing.TLS != nil {
			w.check(routing.TLS.Certificates == nil, "an exposed proxy is sent a key")
			w.note("key withheld")
		}
	}
	if p.anonymous {
		w.check(e.App == p.owner.name, "a proxy that knows one app is sent another")
		w.note("route for an anonymous proxy")
	}
	if e.Routing != nil && !p.anonymous && p.routes[e.App] == nil && !p.isSent(e.App) {
		w.check(p.uid == nobody || p.uid == uidOf(e.App), "%s is added to a proxy of user %d", e.App, p.uid)
	}
	w.send(p, e)
}

func (w *world) sendServe(p *fakeProxy, e SendServe) {
	for _, a := range w.apps {
		if a.runsOn(p.address) && !p.anonymous && (p.uid == nobody || p.uid == uidOf(a.name)) {
			w.check(p.isSent(a.name), "proxy %d is told to serve before it has the route of %s", p.serial, a.name)
		}
	}
	w.send(p, e)
}

// isSent reports whether this daemon has sent the proxy an app's route.
func (p *fakeProxy) isSent(app string) bool {
	return p.versions[app] != 0 || slices.ContainsFunc(p.inbox, func(message Effect) bool {
		route, isRoute := message.(SendRoute)
		return isRoute && route.App == app
	})
}

// send queues a message. A proxy reads its messages in order, but at any time.
func (w *world) send(p *fakeProxy, message Effect) {
	w.check(p.attached, "proxy %d has no connection", p.serial)
	p.inbox = append(p.inbox, message)
	w.later(func() {
		if len(p.inbox) == 0 {
			return
		}
		next := p.inbox[0]
		p.inbox = p.inbox[1:]
		w.obey(p, next)
	})
}

func (w *world) obey(p *fakeProxy, message Effect) {
	route, isRoute := message.(SendRoute)
	if !isRoute {
		return
	}
	p.routes[route.App] = route.Routing
	p.versions[route.App] = route.Version
	if route.Routing == nil {
		delete(p.routes, route.App)
		delete(p.busy, route.App)
	}
	w.reportRoute(p, route.App)
}

func (p *fakeProxy) hasBackend(app string, serial int) bool {
	routing := p.routes[app]
	isAsked := func(b channel.Backend) bool { return b.Serial == serial }
	return routing != nil && slices.ContainsFunc(routing.Backends, isAsked)
}

func (w *world) reportRoute(p *fakeProxy, app string) {
	var former []int
	inFlight := 0
	if serial := p.busy[app]; serial != 0 {
		inFlight = 1
		if !p.hasBackend(app, serial) {
			former = []int{serial}
		}
	}
	if version := p.versions[app]; version != 0 {
		p.process.Routed(version, former, inFlight)
	}
}

// beginRequest has a proxy send a request to a backend. The request ends at any later time.
func (w *world) beginRequest(p *fakeProxy) {
	app := pick(w, slices.Sorted(maps.Keys(p.routes)))
	routing := p.routes[app]
	if p.exited || routing == nil || routing.Pause != nil || len(routing.Backends) == 0 || p.busy[app] != 0 {
		return
	}
	p.busy[app] = pick(w, routing.Backends).Serial
}

func (w *world) endRequests(p *fakeProxy) {
	for _, app := range slices.Sorted(maps.Keys(p.busy)) {
		delete(p.busy, app)
		w.reportRoute(p, app)
	}
}

// restartDaemon builds a new table from what the keeper holds. The apps are restored in any order.
func (w *world) restartDaemon() {
	w.table = &Table{Binary: fmt.Sprint(w.binary), Clock: model.Clock{Now: w.now}}
	w.answers = nil
	w.steered = map[*App]Sockets{}
	w.failures = map[addr.Address]failures{}
	clear(w.holders)
	for _, p := range w.proxies {
		w.holders[p.address] = p.owner
		w.table.ReserveSerial(p.serial)
		p.connection = connection{}
		p.hangs = false
	}
	for _, a := range w.apps {
		a.beginRestore(w)
	}
}

func (w *world) adopt(p *fakeProxy) {
	w.note("adopt", p.serial)
	p.hadSuccessor = slices.ContainsFunc(w.proxies, func(other *fakeProxy) bool {
		return other.address == p.address && other.serial < p.serial
	})
	if p.recordedRetired {
		w.note("adopt a retired proxy")
	}
	if p.owner.deleted {
		w.note("adopt from a deleted owner")
	}
	p.process = p.owner.state.Adopt(Adoption{
		Serial: p.serial, Address: p.address, PID: -p.serial, Started: p.started,
		Retired: p.recordedRetired, Exposed: p.exposed,
	})
	if p.exited {
		p.process.Exited(ipc.Exit{Time: w.now, Code: 1}, nil)
	}
	w.later(func() { w.attach(p) })
}
