package proxymodel

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gpm/supervisor/internal/sockets/addr"
)

var sequences = flag.Int("sequences", 2000, "how many random sequences the property test runs")

const actionsInSequence = 300

// Each of these must happen at least once in 100 sequences, or the test is too tame to show anything about it.
var mustHappen = []string{
	"deployed", "deploy failed", "instance drained", "several apps on one proxy", "proxy for several users",
	"crash reported", "failed spawn", "crash loop", "killed late",
	"stop after a drain", "stop at the deadline", "drain cut short", "close socket",
	"pause confirmed", "pause waits for a request",
	"adopt", "adopt a retired proxy", "update", "key withheld", "route for an anonymous proxy",
	"delete an owner that others need", "spawn for a deleted owner", "adopt from a deleted owner",
}

func TestThePromisesHoldInAnyOrder(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*sequences) {
		if failure := newWorld(seed, seen).run(); failure != nil {
			again := newWorld(seed, seen)
			again.trace = []string{}
			again.run()
			t.Fatalf("seed %d: %v\n%s", seed, failure, strings.Join(again.trace, "\n"))
		}
	}
	t.Log(seen)
	for _, what := range mustHappen {
		if seen[what] < *sequences/100 {
			t.Errorf("%q happened only %d times in %d sequences", what, seen[what], *sequences)
		}
	}
}

func newWorld(seed uint64, seen map[string]int) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), faults: true, seen: seen,
		holders: map[addr.Address]*fakeApp{}, blocked: map[addr.Address]bool{},
	}
	w.restartDaemon()
	return w
}

// run returns the first promise that is broken.
func (w *world) run() (failure any) {
	defer func() { failure = recover() }()
	for range actionsInSequence {
		w.act()
		if w.chance(70) { // The actor takes events in batches.
			w.pass()
		}
	}
	w.settle()
	w.checkAtRest()
	for range 2 { // The first round stops the apps, and the second deletes them.
		for _, a := range w.liveApps() {
			a.remove(w)
		}
		w.settle()
	}
	w.check(len(w.proxies) == 0 && len(w.holders) == 0, "a proxy or a socket outlives all apps")
	for _, a := range w.apps {
		w.check(!a.state.IsListed(), "the table still has the deleted app %s", a.name)
	}
	return nil
}

func (w *world) liveApps() []*fakeApp {
	return where(w.apps, func(a *fakeApp) bool { return !a.deleted && !a.restoring })
}

// pass steps the model, checks what must hold after each step, and lets the apps go on.
func (w *world) pass() (busy bool) {
	busy = w.step()
	w.checkAfterStep()
	for _, a := range w.apps {
		if a.advance(w) {
			busy = true
			w.step()
		}
	}
	return busy
}

func (w *world) act() {
	app, proxy := pick(w, w.liveApps()), pick(w, w.proxies)
	switch n := w.random.IntN(100); {
	case n < 62:
		w.answerOne()
	case n < 68:
		w.advance(pick(w, []time.Duration{time.Millisecond, time.Second, 6 * time.Second, 2 * time.Minute}))
	case n < 71:
		w.addApp()
	case n < 72:
		w.restartOrUpdate()
	case n < 73:
		address := pick(w, addresses)
		w.blocked[address] = !w.blocked[address] && w.chance(50)
	case n < 86 && app != nil:
		w.command(app)
	case n >= 86 && proxy != nil && proxy.process != nil:
		w.disturb(proxy)
	}
}

func (w *world) addApp() {
	name := pick(w, names)
	isRestoring := slices.ContainsFunc(w.apps, func(a *fakeApp) bool { return a.restoring })
	if isRestoring || slices.ContainsFunc(w.apps, func(a *fakeApp) bool { return a.name == name && !a.deleted }) {
		return
	}
	a := &fakeApp{name: name, state: w.table.NewApp(name)}
	w.apps = append(w.apps, a)
	a.deploy(w)
}

func (w *world) command(a *fakeApp) {
	switch n := w.random.IntN(10); {
	case n < 4:
		a.deploy(w)
	case n < 5:
		a.stop(w)
	case n < 8:
		a.remove(w)
	case a.serving() != nil:
		a.paused = !a.paused
		w.note("pause or resume", a.name, a.paused)
		a.steer()
	}
}

func (w *world) disturb(p *fakeProxy) {
	switch n := w.random.IntN(10); {
	case n < 2:
		w.exit(p)
	case n < 8:
		w.beginRequest(p)
	default:
		w.endRequests(p)
	}
}

// restartOrUpdate may also make the proxies those of an earlier release.
func (w *world) restartOrUpdate() {
	w.note("restart", w.binary)
	if w.chance(50) {
		w.note("update")
		w.binary++
		for _, p := range w.proxies {
			p.exposed = p.exposed || w.chance(40)
			p.anonymous = p.anonymous || len(p.routes) == 1 && p.routes[p.owner.name] != nil && w.chance(40)
		}
	}
	w.restartDaemon()
}

// settle ends all faults, and runs until the model asks for nothing more.
func (w *world) settle() {
	w.faults = false
	clear(w.blocked)
	for range 1000 {
		for len(w.answers) > 0 {
			w.answerOne()
		}
		for _, p := range w.proxies {
			w.endRequests(p)
		}
		if w.pass() {
			continue
		}
		alarm := w.table.Clock.Alarm
		if alarm.IsZero() {
			return
		}
		w.advance(alarm.Sub(w.now))
	}
	w.check(false, "the model never comes to rest")
}

func (w *world) checkAfterStep() {
	if slices.ContainsFunc(w.apps, func(a *fakeApp) bool { return a.restoring }) {
		return
	}
	for _, address := range addresses {
		inService := where(w.running(address), func(p *fakeProxy) bool { return p.retireBy.IsZero() })
		w.check(len(inService) <= 1, "%s has %d proxies in service", address, len(inService))
	}
	for _, a := range w.liveApps() {
		if a.paused && a.serving() != nil {
			w.checkPause(a)
		}
	}
}

// checkPause holds the model to its word: once a pause is confirmed, no request can reach the app.
func (w *world) checkPause(a *fakeApp) {
	inFlight, confirmed := a.state.InFlight()
	if !confirmed {
		return
	}
	if inFlight > 0 {
		w.note("pause waits for a request")
		return
	}
	w.note("pause confirmed")
	for _, p := range w.proxies {
		if routing := p.routes[a.name]; routing != nil && !p.exited && a.runsOn(p.address) {
			w.check(routing.Pause != nil && !p.anonymous, "proxy %d lets requests through to %s", p.serial, a.name)
			w.check(p.busy[a.name] == 0, "proxy %d still has a request on %s", p.serial, a.name)
		}
	}
}

// checkAtRest checks what clients get once nothing is under way.
func (w *world) checkAtRest() {
	for _, address := range addresses {
		apps := where(w.apps, func(a *fakeApp) bool { return a.runsOn(address) })
		running := w.running(address)
		if len(apps) == 0 {
			w.check(len(running) == 0 && w.holders[address] == nil, "%s is held for no app", address)
			continue
		}
		w.check(len(running) == 1, "%s has %d proxies", address, len(running))
		p := running[0]
		w.check(w.isSteeredTo(p) && w.steered[p.owner.state].Needed, "proxy %d gets no connection", p.serial)
		w.check(p.binary == w.binary && !p.recordedRetired, "proxy %d should have been replaced", p.serial)
		if len(apps) > 1 {
			w.note("several apps on one proxy")
		}
		if p.uid == nobody {
			w.note("proxy for several users")
		}
		taken := map[string]bool{}
		for _, a := range apps {
			w.checkServes(p, a)
			host := a.current.Routing.Hosts[0]
			w.check(!taken[host], "two apps have %s on %s", host, address)
			taken[host] = true
		}
		for name := range p.routes {
			exists := slices.ContainsFunc(w.liveApps(), func(a *fakeApp) bool { return a.name == name })
			w.check(exists, "proxy %d still has the deleted app %s", p.serial, name)
		}
	}
	for _, a := range w.apps {
		w.check(a.incoming == nil, "the deploy of %s never ends", a.name)
		w.check(!slices.ContainsFunc(a.instances, func(i *fakeInstance) bool { return i.leaving }),
			"an instance of %s drains for ever", a.name)
	}
}

func (w *world) checkServes(p *fakeProxy, a *fakeApp) {
	routing := p.routes[a.name]
	w.check(p.hasBackend(a.name, a.serving().serial), "proxy %d does not serve %s", p.serial, a.name)
	w.check(len(routing.Backends) == 1 && !routing.Stopped, "proxy %d has a stale route for %s", p.serial, a.name)
	w.check(slices.Equal(routing.Hosts, a.current.Routing.Hosts), "%s has the wrong hosts", a.name)
	w.check((routing.Pause != nil) == a.paused, "the pause of %s is not as asked", a.name)
	w.check(p.uid == uidOf(a.name) || p.uid == nobody, "%s is behind a proxy of user %d", a.name, p.uid)
	if a.current.Routing.TLS != nil {
		w.check(len(routing.TLS.Certificates) == 1, "proxy %d has no certificate for %s", p.serial, a.name)
	}
}
