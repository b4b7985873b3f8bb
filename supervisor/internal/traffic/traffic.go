// Package traffic gives each instance its share of an app's clients.
//
// It has two forms. [Sockets] has the kernel choose among the sockets that instances hold.
// [Proxy] runs gpm's HTTP proxy for the instances that are behind one, and passes all else on.
package traffic

import (
	"context"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/ingress/certs"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/usage"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/store"
)

// Balancer is safe for concurrent use.
type Balancer interface {
	// Steer applies a plan.
	Steer(Plan)
	// Open returns once clients could reach an instance of a revision that is in the plan.
	Open(*revision.Revision) error
	// Certify follows Open. It returns once a revision has its certificates, which may take an order from an authority.
	Certify(context.Context, *revision.Revision) (warnings []string, _ error)
	// Sharer names another app whose requests a socket on an address would get, as they come to a proxy there.
	Sharer(addr.Address) string
	// Drain returns when a process that has lost its weight has no client left,
	// or else with the number that it has at the deadline of ctx.
	Drain(context.Context, Leaver) (open int)
	// AwaitUnused returns once no client is on its way to a process that has lost its weight and will come back,
	// and no proxy has a request on it, or else at the deadline of ctx.
	AwaitUnused(ctx context.Context, key string)
	// CloseUnused returns once the addresses that no process uses are free.
	CloseUnused(context.Context)
	// AwaitPaused returns once a plan that pauses is in force and no request is in flight,
	// or else at the deadline of ctx, with their number if that is known.
	AwaitPaused(context.Context) (active int, heard bool)
	// Tally returns once the requests that it has counted are in the meter.
	Tally(context.Context)
	// InHand counts the clients of the processes with these keys: requests behind a proxy, and otherwise connections.
	InHand(ctx context.Context, keys []string) int
	// Describe lists the processes that it runs itself.
	Describe(*usage.Snapshot) []ipc.Instance
}

// Plan says who gets which share.
type Plan struct {
	// Slots counts the app's instances, with or without a target.
	Slots   int
	Targets []Target
	// Proxies has, for each address on which one is needed, the revision whose settings it follows.
	Proxies map[addr.Address]*revision.Revision
	// Deploying keeps ports open however long nobody serves them, and Stopped means that no instance is to come.
	Deploying, Stopped bool
	Sticky             bool
	// Resting is set while the app sleeps or wakes. Knock is while it sleeps, and is called when a client comes.
	Resting bool
	Knock   func(reason string)
	// Held lists the addresses that are to be open for that, beside those of its proxies.
	Held []addr.Address
	// Current is the app's revision, if that is behind a proxy. It need not run.
	Current *revision.Revision
	Paused  bool
	// Proven is set once Current has deployed. Reloading is the revision that a reload is trying, if any.
	Proven    bool
	Reloading *revision.Revision
	// Guarded is set from before a trial's first newcomer is ready.
	Guarded bool
}

// canaryPercent is the newcomers' part of the weights.
func (p *Plan) canaryPercent() int {
	var ofCanary, all int
	for _, t := range p.Targets {
		if all += t.Weight; t.Canary {
			ofCanary += t.Weight
		}
	}
	return (100*ofCanary + all/2) / max(all, 1)
}

// Target is a process that has clients.
type Target struct {
	Key           string
	Serial, Index int
	// Weight is its share of new clients, of the sum of all. It is the same for all on one side of a trial.
	// One with none that is not Draining stands by, for the clients that the canary cannot serve.
	Weight           int
	Canary, Draining bool
	// Proxy is the address in front of it, if any, and Backend is where that reaches it.
	Proxy, Redirect addr.Address
	Backend         string
	HTTP2           bool
}

// isBehind holds for the address that redirects too: its clients are still served while an app turns TLS on.
func (t *Target) isBehind(address addr.Address) bool {
	return t.Proxy == address || t.Redirect == address
}

func (p *Plan) target(serial int) *Target {
	if i := slices.IndexFunc(p.Targets, func(t Target) bool { return t.Serial == serial }); i >= 0 {
		return &p.Targets[i]
	}
	return nil
}

// certificates are those to keep renewed.
func (p *Plan) certificates() certs.Need {
	if p.Current == nil || p.Stopped && !p.Paused && p.Current.Spec.TLS != "" {
		return certs.Need{}
	}
	return certs.NeedOf(p.Current)
}

// startOf describes the start of one of a revision's instances.
func (p *Plan) startOf(r *revision.Revision) certs.Start {
	serves := func(t Target) bool { return t.Weight > 0 }
	start := certs.Start{Need: certs.NeedOf(r), Reload: r == p.Reloading && slices.ContainsFunc(p.Targets, serves)}
	if p.Current != nil && p.Proven {
		start.Deployed = p.Current.Routing.TLS
	}
	return start
}

// Leaver is a process to drain.
type Leaver struct {
	*child.Child
	Index int
	// BindsItself is set if it may listen on sockets that are not gpm's.
	BindsItself bool
	// Tell asks it to take no more clients, and returns the connections on which it has been told.
	Tell func() []*channel.Conn
}

// PlanOf does no I/O.
func PlanOf(a *model.App, key store.Key, knock func(reason string)) Plan {
	current, incoming := a.Revision(), a.Incoming()
	plan := Plan{
		Slots:     len(a.Slots),
		Deploying: incoming != nil,
		Stopped:   incoming == nil && !a.Slots.Wanted(),
		Guarded:   a.Guard != nil,
		Sticky:    current.Spec.Balance == ipc.Sticky,
		Resting:   a.Resting(),
	}
	if a.Asleep() {
		plan.Knock = knock
	}
	if a.Asleep() && incoming == nil {
		isFront := func(address addr.Address) bool { return address == current.Proxy }
		plan.Held = slices.DeleteFunc(slices.Clone(a.Slots[0].Served.Addresses), isFront)
	}
	for _, p := range a.Shares() {
		plan.Deploying = plan.Deploying || p.Weight > 0 && p.Incomplete
		plan.Targets = append(plan.Targets, Target{
			Key: key.Process(p.Serial), Serial: p.Serial, Index: p.Index,
			Weight: p.Weight, Canary: p.Canary, Draining: p.Draining,
			Proxy: p.Revision.Proxy, Redirect: p.Revision.Routing.Redirect,
			Backend: p.Backend, HTTP2: p.Revision.Spec.ProxyHTTP2,
		})
	}
	for _, p := range a.Processes.Where((*model.Process).Live) {
		plan.need(p.Revision)
	}
	if incoming != nil {
		plan.need(incoming)
	}
	if plan.Proxies[current.Proxy] != nil || incoming == nil && !plan.Stopped || a.Paused || plan.Resting {
		plan.need(current)
	}
	if current.Sharing() == ipc.Proxy && !a.Deleted() {
		plan.Current, plan.Paused, plan.Proven = current, a.Paused, a.Proven
	}
	if last := a.History.Last(); last.Outcome == ipc.Underway && last.Cause == string(ipc.Reload) {
		plan.Reloading = a.Revisions[last.Revision]
	}
	return plan
}

func (p *Plan) need(r *revision.Revision) {
	if r.Sharing() != ipc.Proxy {
		return
	} else if p.Proxies == nil {
		p.Proxies = map[addr.Address]*revision.Revision{}
	}
	for _, address := range r.ProxyAddresses() {
		p.Proxies[address] = r
	}
}

// grace is the part of a drain for which idle connections and handshakes are waited for.
func grace(deadline time.Time) time.Duration { return time.Until(deadline) / 5 }

// DrainMessage asks a preload or a proxy to end its connections by a deadline.
func DrainMessage(deadline time.Time) channel.Message {
	return channel.Message{Type: channel.Drain, GraceMS: max(grace(deadline).Milliseconds(), 1)}
}
