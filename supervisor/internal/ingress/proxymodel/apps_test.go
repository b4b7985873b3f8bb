package proxymodel

import (
	"maps"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

var (
	addresses = []addr.Address{
		{TCP: netip.MustParseAddrPort("127.0.0.1:443")},
		{TCP: netip.MustParseAddrPort("127.0.0.1:80")},
	}
	names = []string{"shop", "blog", "api", "guest"}
	hosts = []string{"a.example", "b.example", "c.example", "d.example"}
)

func uidOf(app string) uint32 {
	if app == "guest" {
		return 1000
	}
	return 0
}

// fakeApp gives the model the plans that a real app gives as it starts, reloads, stops and is deleted.
type fakeApp struct {
	name              string
	current, incoming *revision.Revision
	instances         []*fakeInstance
	paused, deleted   bool

	// The rest is lost with the daemon.
	state     *App
	restoring bool
	loading   bool // its certificates
	loadBegan time.Time
	openings  map[addr.Address]*Opening
}

type fakeInstance struct {
	serial   int
	revision *revision.Revision
	leaving  bool
}

func (w *world) newRevision(name string) *revision.Revision {
	r := new(revision.Revision)
	r.Spec.Name = name
	r.Proxy = addresses[0]
	r.Routing.Hosts = []string{pick(w, hosts)}
	if uid := uidOf(name); uid != 0 {
		r.Account = &revision.Account{Credential: syscall.Credential{Uid: uid}}
	}
	switch w.random.IntN(4) {
	case 0:
		r.Proxy = addresses[1]
	case 1:
		r.Routing.TLS = new(revision.TLS)
		r.Routing.Redirect = addresses[1]
	}
	return r
}

func (a *fakeApp) serving() *fakeInstance {
	if i := slices.IndexFunc(a.instances, func(i *fakeInstance) bool { return !i.leaving }); i >= 0 {
		return a.instances[i]
	}
	return nil
}

func (a *fakeApp) runsOn(address addr.Address) bool {
	return a.serving() != nil && slices.Contains(a.current.ProxyAddresses(), address)
}

func (a *fakeApp) isOpening(address addr.Address) bool {
	return a.openings[address] != nil && !a.openings[address].Done
}

func (a *fakeApp) plan() Plan {
	plan := Plan{Needs: map[addr.Address]*revision.Revision{}, Deploying: a.incoming != nil, Paused: a.paused}
	if a.deleted {
		return Plan{}
	}
	plan.Current = a.current
	need := func(r *revision.Revision) {
		for _, address := range r.ProxyAddresses() {
			plan.Needs[address] = r
		}
	}
	if a.incoming != nil {
		need(a.incoming)
	}
	if a.serving() != nil {
		need(a.current)
	}
	for _, i := range a.instances {
		target := Target{Backend: channel.Backend{Serial: i.serial}, Revision: i.revision}
		if i.leaving {
			target.Role = Leaving
		}
		plan.Targets = append(plan.Targets, target)
	}
	return plan
}

func (a *fakeApp) keys() Keys {
	keys := Keys{Loading: a.loading, Certificates: map[*revision.TLS][]string{}}
	for _, r := range []*revision.Revision{a.current, a.incoming} {
		if r != nil && r.Routing.TLS != nil && !a.loading {
			keys.Certificates[r.Routing.TLS] = []string{"the key of " + a.name}
			keys.Challenges = []channel.Challenge{{For: a.name}}
		}
	}
	return keys
}

// lacksKeys reports whether a new proxy on the address would refuse TLS clients that the present proxy serves.
func (w *world) lacksKeys(address addr.Address) bool {
	return slices.ContainsFunc(w.apps, func(a *fakeApp) bool {
		return a.runsOn(address) && a.loading && w.now.Sub(a.loadBegan) < keysPatience
	})
}

func (a *fakeApp) steer() {
	a.state.SetKeys(a.keys())
	a.state.SetPlan(a.plan())
}

// deploy begins a start or a reload. advance ends it.
func (a *fakeApp) deploy(w *world) {
	if a.incoming != nil {
		return
	}
	a.incoming = w.newRevision(a.name)
	w.note("deploy", a.name, a.incoming.ProxyAddresses(), a.incoming.Routing.Hosts)
	a.steer()
	a.openings = map[addr.Address]*Opening{}
	for _, address := range a.incoming.ProxyAddresses() {
		a.openings[address] = a.state.Open(address, a.incoming)
	}
}

// advance does what waits for the model: it ends a deploy, and lets instances go. It reports whether it did anything.
func (a *fakeApp) advance(w *world) bool {
	if a.restoring || a.state.IsRestoring() {
		return false
	}
	for _, i := range a.instances {
		if i.leaving && !a.state.MayUse(i.serial) {
			a.letGo(w, i)
			return true
		}
	}
	if a.incoming == nil || slices.ContainsFunc(addresses, a.isOpening) {
		return false
	}
	hasFailed := func(o *Opening) bool { return o.Err != nil }
	if slices.ContainsFunc(slices.Collect(maps.Values(a.openings)), hasFailed) {
		w.note("deploy failed", a.name)
		a.incoming = nil
		a.steer()
		return true
	}
	w.note("deployed", a.name)
	w.serial++
	old := a.serving()
	a.instances = append(a.instances, &fakeInstance{serial: w.serial, revision: a.incoming})
	a.current = a.incoming
	a.incoming = nil
	a.drain(w, old)
	return true
}

func (a *fakeApp) drain(w *world, i *fakeInstance) {
	if i != nil {
		i.leaving = true
	}
	a.steer()
	if i != nil {
		a.state.BeginDrain(i.serial, w.now.Add(time.Minute))
	}
}

func (a *fakeApp) letGo(w *world, i *fakeInstance) {
	w.note("instance drained", a.name, i.serial)
	for _, p := range w.proxies {
		if !p.exited {
			w.check(p.busy[a.name] != i.serial, "instance %d goes with a request from proxy %d", i.serial, p.serial)
			w.check(!p.hasBackend(a.name, i.serial), "instance %d goes while proxy %d uses it", i.serial, p.serial)
		}
	}
	a.state.EndDrain(i.serial)
	a.instances = where(a.instances, func(other *fakeInstance) bool { return other != i })
	a.steer()
}

func (a *fakeApp) stop(w *world) {
	w.note("stop", a.name)
	a.incoming = nil
	a.drain(w, a.serving())
}

// remove stops the app, and deletes the app if that has already been done.
func (a *fakeApp) remove(w *world) {
	a.stop(w)
	if len(a.instances) > 0 {
		return
	}
	w.note("delete", a.name)
	for address, holder := range w.holders {
		if holder == a && slices.ContainsFunc(w.apps, func(other *fakeApp) bool { return other.runsOn(address) }) {
			w.note("delete an owner that others need")
		}
	}
	a.deleted = true
	a.steer()
}

// beginRestore drops a deploy that was under way, as a new daemon does.
func (a *fakeApp) beginRestore(w *world) {
	a.state = w.table.NewApp(a.name)
	a.incoming = nil
	a.openings = nil
	a.restoring = true
	a.loading = a.current != nil && a.current.Routing.TLS != nil && !a.deleted
	owned := where(w.proxies, func(p *fakeProxy) bool { return p.owner == a })
	plan := a.plan()
	at := where(addresses, func(address addr.Address) bool {
		isThere := func(p *fakeProxy) bool { return p.address == address }
		return plan.Needs[address] != nil || slices.ContainsFunc(owned, isThere)
	})
	a.state.BeginRestore(at)
	w.later(func() {
		for _, p := range owned {
			w.adopt(p)
		}
		a.loadBegan = w.now
		a.steer()
		w.later(func() {
			a.restoring = false
			a.state.EndRestore()
		})
		w.later(func() {
			a.loading = false
			a.state.SetKeys(a.keys())
		})
	})
}
