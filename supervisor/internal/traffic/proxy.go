package traffic

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/ingress/certs"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/usage"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Proxy is the form in which gpm's HTTP proxy picks an instance for each request.
// The app is a tenant of a front on each address that it uses.
//
// The app that opens a front is also its host: the front is a target of that app's next balancer, beside the instances
// that are behind none. So an app can move behind a proxy on its own port. A host may outlast its app.
type Proxy struct {
	doors  *Doors
	site   *child.Spawner
	next   Balancer
	report Reporter
	certs  certs.Set
	// involved is set once it has to do with any front. Until then it takes no lock.
	involved atomic.Bool

	plan      Plan
	restoring bool
	fronts    []*front          // of which it is a tenant or the host
	leaving   map[int]time.Time // the end of each target's drain, by serial
	drained   map[int]bool      // the targets that have been let go
}

// Reporter hears what happens to the proxies. No function may wait.
type Reporter struct {
	Tell    func(events.Notice)
	Crashed func(ipc.Incident)
	Counted func(*requests.Report)
}

// NewProxy costs nothing until a plan needs a proxy.
func (d *Doors) NewProxy(site *child.Spawner, next Balancer, report Reporter) *Proxy {
	p := &Proxy{doors: d, site: site, next: next, report: report}
	p.certs.Home, p.certs.App = site.Home(), site.Name()
	p.certs.Publish, p.certs.Renewed = p.publish, p.renewed
	return p
}

// Restoring is for an adopted app that has to do with a proxy. No front changes before its first Steer.
func (p *Proxy) Restoring() {
	p.doors.mu.Lock()
	defer p.doors.mu.Unlock()
	p.involved.Store(true)
	p.restoring = true
	p.doors.restoring++
}

// change locks the state. What it returns brings everything in line with that, and unlocks.
func (p *Proxy) change() func() {
	p.doors.mu.Lock()
	return func() {
		defer p.doors.mu.Unlock()
		p.doors.reconcile(p.fronts...)
	}
}

func (p *Proxy) enter(address addr.Address) *front {
	f := p.doors.frontOn(address)
	if !slices.Contains(p.fronts, f) {
		p.fronts = append(p.fronts, f)
		slices.SortFunc(p.fronts, func(a, b *front) int { return cmp.Compare(a.address.String(), b.address.String()) })
	}
	return f
}

// Steer starts no front for an address that has no target yet: an old instance may still have it bound.
func (p *Proxy) Steer(plan Plan) {
	if plan.Current != nil || plan.Proxies != nil {
		p.involved.Store(true)
	} else if !p.involved.Load() {
		p.next.Steer(plan)
		return
	}
	p.certs.Follow(plan.certificates())
	defer p.change()()
	p.plan = plan
	hasGone := func(serial int) bool { return plan.target(serial) == nil }
	maps.DeleteFunc(p.drained, func(serial int, _ bool) bool { return hasGone(serial) })
	maps.DeleteFunc(p.leaving, func(serial int, _ time.Time) bool { return hasGone(serial) })
	p.fronts = slices.DeleteFunc(p.fronts, func(f *front) bool { return f.host != p && f.tenants[p.site.Name()] == nil })
	for address := range plan.Proxies {
		p.enter(address)
	}
	if plan.Current != nil {
		for _, address := range plan.Current.ProxyAddresses() {
			p.enter(address)
		}
	}
	for _, f := range p.fronts {
		f.admit(p)
	}
	if p.restoring {
		p.restoring = false
		p.doors.restoring--
		p.doors.reconcile(slices.Collect(maps.Values(p.doors.fronts))...)
	}
	if !slices.ContainsFunc(p.fronts, func(f *front) bool { return f.host == p }) {
		p.next.Steer(plan)
	}
}

// steerSockets adds the fronts that it hosts to the plan.
func (p *Proxy) steerSockets() {
	plan := p.plan
	plan.Targets = slices.Clone(plan.Targets)
	isDirect := func(t Target) bool { return t.Weight > 0 && t.Proxy == addr.Address{} }
	direct := slices.ContainsFunc(plan.Targets, isDirect)
	for _, f := range p.fronts {
		if f.host != p {
			continue
		}
		plan.Stopped = plan.Stopped && !f.needed()
		// While an app moves behind a proxy, its old instances serve the address until the proxy can.
		if serving := f.serving(); serving == nil {
			plan.Slots++
		} else if !direct || serving.hasBackends() || f.tenants[p.site.Name()] == nil || len(f.tenants) > 1 {
			plan.Targets = append(plan.Targets, Target{Key: serving.child.Key, Index: plan.Slots})
			plan.Slots++
		}
	}
	p.next.Steer(plan)
}

// Open starts the revision's proxies, unless they run.
func (p *Proxy) Open(r *revision.Revision) error {
	if r.Sharing() != ipc.Proxy {
		return p.next.Open(r)
	}
	for _, address := range r.ProxyAddresses() {
		if err := p.open(address, r); err != nil {
			return err
		}
	}
	return p.checkSleeper(r)
}

// checkSleeper fails for an app that sleeps without a certificate, as no client could wake it.
func (p *Proxy) checkSleeper(r *revision.Revision) error {
	p.doors.mu.Lock()
	defer p.doors.mu.Unlock()
	sleeps := p.plan.Knock != nil && !p.plan.Deploying
	if sleeps && r.Routing.TLS != nil && p.certs.Lacks(r.Routing.TLS) {
		return errors.New("a certificate is missing")
	}
	return nil
}

// Certify gives the proxies the revision's certificates.
func (p *Proxy) Certify(ctx context.Context, r *revision.Revision) (warnings []string, _ error) {
	if r.Routing.TLS == nil {
		return nil, nil
	}
	p.doors.mu.Lock()
	start := p.plan.startOf(r)
	p.doors.mu.Unlock()
	return p.certs.Ensure(ctx, start)
}

func (p *Proxy) open(address addr.Address, r *revision.Revision) error {
	defer p.change()()
	if p.doors.await(context.Background(), func() bool { return true }); p.plan.Proxies[address] == nil {
		return nil
	}
	f := p.enter(address)
	if err := f.reserve(p, r); err != nil {
		return err
	} else if f.tend(); f.live() == nil {
		if err := f.spawn(p); err != nil {
			return err
		}
	}
	process := f.live()
	p.doors.await(context.Background(), func() bool { return process.ready || process.Retired })
	return process.failure
}

// publish returns once every proxy follows the app's routes as they are now.
func (p *Proxy) publish() {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	p.change()()
	p.await(ctx, func(f *front) bool { return f.serving() != nil && !f.serving().routesOf(p).confirmed() })
}

func (p *Proxy) renewed(host string, err error) {
	if err == nil {
		p.report.Tell(events.Note("the certificate for %s is renewed", host))
		return
	}
	const failed = "cannot renew the certificate for %s, so the old one stays, and gpm will try again: %v"
	p.report.Tell(events.Record(ipc.EventRenewalFailed, failed, host, err))
}

// await returns once none of its fronts is pending.
func (p *Proxy) await(ctx context.Context, pending func(*front) bool) {
	if p.involved.Load() {
		p.doors.mu.Lock()
		defer p.doors.mu.Unlock()
		p.doors.await(ctx, func() bool { return !slices.ContainsFunc(p.fronts, pending) })
	}
}

// Drain first waits until no proxy has a request on the process, or may still send it one.
func (p *Proxy) Drain(ctx context.Context, leaver Leaver) int {
	if !p.involved.Load() {
		return p.next.Drain(ctx, leaver)
	}
	unlock := p.change()
	var target Target
	if i := slices.IndexFunc(p.plan.Targets, func(t Target) bool { return t.Key == leaver.Key }); i >= 0 {
		target = p.plan.Targets[i]
	}
	if p.leaving == nil {
		p.leaving, p.drained = map[int]time.Time{}, map[int]bool{}
	}
	p.leaving[target.Serial], _ = ctx.Deadline()
	unlock()
	p.await(ctx, func(f *front) bool { return target.isBehind(f.address) && f.mayUse(p, target.Serial) })
	unlock = p.change()
	p.drained[target.Serial] = true
	unlock()
	return p.next.Drain(ctx, leaver)
}

// AwaitUnused goes by all of the proxies' former backends, as the plan no longer has the process.
func (p *Proxy) AwaitUnused(ctx context.Context, key string) {
	p.await(ctx, func(f *front) bool {
		return slices.ContainsFunc(f.processes, func(process *proxyProcess) bool {
			r := process.routesOf(p)
			return r != nil && (!r.confirmed() || len(r.busy) > 0)
		})
	})
	p.next.AwaitUnused(ctx, key)
}

// CloseUnused first waits for the proxies that nothing is behind.
func (p *Proxy) CloseUnused(ctx context.Context) {
	p.await(ctx, func(f *front) bool { return !f.needed() && f.host != nil })
	unlock := p.change()
	hosts := slices.ContainsFunc(p.fronts, func(f *front) bool { return f.host == p && f.live() == nil })
	if unlock(); !hosts { // Its clients wait for the next process.
		p.next.CloseUnused(ctx)
	}
}

// AwaitPaused returns once no proxy has a request on the app, or else with the number that they have.
func (p *Proxy) AwaitPaused(ctx context.Context) (active int, heard bool) {
	p.await(ctx, func(f *front) bool {
		active, heard = f.activity(p)
		return active > 0 || !heard
	})
	return active, heard || ctx.Err() == nil
}

// Tally asks each proxy.
func (p *Proxy) Tally(ctx context.Context) {
	var conns []*channel.Conn
	p.eachFront(func(f *front) {
		if process := f.serving(); process != nil && process.conn != nil {
			conns = append(conns, process.conn)
		}
	})
	for _, conn := range conns {
		// One that has hung up has nothing to tell.
		_ = conn.Send(channel.Message{Type: channel.Count, App: p.site.Name()})
	}
	channel.AwaitHeard(ctx, conns)
}

// InHand asks each proxy for its requests and tunnels.
func (p *Proxy) InHand(ctx context.Context, keys []string) (n int) {
	p.Tally(ctx)
	p.eachFront(func(f *front) {
		if process := f.serving(); process != nil && process.routesOf(p) != nil {
			n += process.routesOf(p).inHand
		}
	})
	return n + p.next.InHand(ctx, keys)
}

// Describe lists the proxies.
func (p *Proxy) Describe(snapshot *usage.Snapshot) (rows []ipc.Instance) {
	p.eachFront(func(f *front) {
		if t := f.tenants[p.site.Name()]; f.host != nil && t != nil && (t.needs() || !f.needed()) {
			rows = append(rows, f.describe(snapshot)...)
		}
	})
	return append(rows, p.next.Describe(snapshot)...)
}

// Sharer looks at its own fronts. The kernel keeps it from any other.
func (p *Proxy) Sharer(address addr.Address) (name string) {
	p.eachFront(func(f *front) {
		overlaps := address.HeardBy([]addr.Address{f.address}) || f.address.HeardBy([]addr.Address{address})
		for _, t := range f.running() {
			if overlaps && t.app != p {
				name = t.app.site.Name()
			}
		}
	})
	return name
}

func (p *Proxy) eachFront(visit func(*front)) {
	if p.involved.Load() {
		p.doors.mu.Lock()
		defer p.doors.mu.Unlock()
		for _, f := range p.fronts {
			visit(f)
		}
	}
}
