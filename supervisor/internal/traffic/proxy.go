package traffic

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/child"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/requests"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/usage"
)

// Proxy is the form in which gpm's HTTP proxy picks an instance for each request.
// It has a front on each address in use, so two while a reload moves the app to another address.
// Each front is a target of the next balancer, as are the instances that are behind none.
type Proxy struct {
	site   *child.Site
	next   Balancer
	report Reporter

	mu      sync.Mutex
	changed sync.Cond
	plan    Plan
	planned bool
	fronts  map[port.Address]*front
	drained map[string]bool // the targets that have been let go
	serial  int             // of the last process
}

// Reporter hears what happens to the proxies. No function may wait.
type Reporter struct {
	Tell    func(events.Notice)
	Crashed func(ipc.Incident)
	Counted func(*requests.Report)
}

// NewProxy costs nothing until a plan needs a proxy.
func NewProxy(site *child.Site, next Balancer, report Reporter) *Proxy {
	p := &Proxy{site: site, next: next, report: report, fronts: map[port.Address]*front{}, drained: map[string]bool{}}
	p.changed.L = &p.mu
	return p
}

// change locks the state. What it returns brings everything in line with that, and unlocks.
func (p *Proxy) change() func() {
	p.mu.Lock()
	return func() {
		defer p.mu.Unlock()
		p.reconcile()
		p.changed.Broadcast()
	}
}

// await needs the lock.
func (p *Proxy) await(ctx context.Context, condition func() bool) {
	defer context.AfterFunc(ctx, func() { p.change()() })()
	for !condition() && ctx.Err() == nil {
		p.changed.Wait()
	}
}

// Steer starts no front for an address that has no target yet: an old instance may still have it bound.
func (p *Proxy) Steer(plan Plan) {
	defer p.change()()
	p.plan, p.planned = plan, true
	maps.DeleteFunc(p.drained, func(key string, _ bool) bool {
		return !slices.ContainsFunc(plan.Targets, func(t Target) bool { return t.Key == key })
	})
	for _, target := range plan.Targets {
		if plan.Proxies[target.Proxy] != nil {
			p.frontOn(target.Proxy)
		}
	}
}

func (p *Proxy) frontOn(address port.Address) *front {
	if p.fronts[address] == nil {
		p.fronts[address] = &front{address: address}
	}
	return p.fronts[address]
}

func (p *Proxy) sortedFronts() []*front {
	byAddress := func(a, b *front) int { return cmp.Compare(a.address.String(), b.address.String()) }
	return slices.SortedFunc(maps.Values(p.fronts), byAddress)
}

func (p *Proxy) reconcile() {
	if !p.planned { // Adopted fronts go on as they are until the first plan.
		return
	}
	plan := p.plan
	plan.Targets = slices.Clone(plan.Targets)
	isDirect := func(t Target) bool { return t.Weight > 0 && t.Proxy == port.Address{} }
	direct := slices.ContainsFunc(plan.Targets, isDirect)
	for _, f := range p.sortedFronts() {
		if p.tend(f); len(f.processes) == 0 && plan.Proxies[f.address] == nil {
			delete(p.fronts, f.address)
			continue
		}
		for _, process := range f.processes {
			process.route(p.routingFor(f, process))
		}
		// While an app moves behind a proxy, its old instances serve the address until the proxy can.
		if serving := f.serving(); serving == nil {
			plan.Slots++
		} else if !direct || serving.hasBackends() {
			plan.Targets = append(plan.Targets, Target{Key: serving.child.Key, Index: plan.Slots})
			plan.Slots++
		}
	}
	p.next.Steer(plan)
}

// Open starts the revision's proxy, unless that runs.
func (p *Proxy) Open(r *revision.Revision) error {
	if !r.Proxied() {
		return p.next.Open(r)
	}
	defer p.change()()
	if p.plan.Proxies[r.Proxy] == nil {
		return nil
	}
	f := p.frontOn(r.Proxy)
	if f.settings = p.plan.Proxies[r.Proxy]; f.live() == nil {
		if err := p.spawn(f); err != nil {
			return err
		}
	}
	process := f.live()
	p.await(context.Background(), func() bool { return process.ready || process.Retired })
	return process.failure
}

// Drain first waits until no proxy has a request on the process, or may still send it one.
func (p *Proxy) Drain(ctx context.Context, leaver Leaver) int {
	p.mu.Lock()
	p.await(ctx, func() bool {
		i := slices.IndexFunc(p.plan.Targets, func(t Target) bool { return t.Key == leaver.Key })
		return i < 0 || !p.fronts[p.plan.Targets[i].Proxy].mayUse(p.plan.Targets[i].Serial)
	})
	p.drained[leaver.Key] = true
	p.mu.Unlock()
	return p.next.Drain(ctx, leaver)
}

// CloseUnused first waits for the proxies that nothing is behind.
func (p *Proxy) CloseUnused(ctx context.Context) {
	p.mu.Lock()
	p.await(ctx, func() bool {
		return !slices.ContainsFunc(p.sortedFronts(), func(f *front) bool { return p.plan.Proxies[f.address] == nil })
	})
	p.mu.Unlock()
	p.next.CloseUnused(ctx)
}

// Tally asks each proxy.
func (p *Proxy) Tally(ctx context.Context) {
	var conns []*channel.Conn
	p.mu.Lock()
	for _, f := range p.fronts {
		if process := f.serving(); process != nil && process.conn != nil {
			conns = append(conns, process.conn)
		}
	}
	p.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Send(channel.Message{Type: channel.Count}) // One that has hung up has nothing to tell.
	}
	channel.AwaitHeard(ctx, conns)
}

// Describe lists the proxies.
func (p *Proxy) Describe(snapshot *usage.Snapshot) (rows []ipc.Instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.sortedFronts() {
		rows = append(rows, f.describe(snapshot)...)
	}
	return append(rows, p.next.Describe(snapshot)...)
}
