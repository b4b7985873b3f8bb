package supervisor

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/revision"
)

// inService returns, for each slot, the process that should get new traffic, or nil.
// An unhealthy one is left out only in favour of a sibling whose last check passed.
func (a *app) inService() []*process {
	servers := make([]*process, len(a.Slots))
	anyWell := false
	for i, s := range a.Slots {
		servers[i] = s.server()
		anyWell = anyWell || servers[i] != nil && servers[i].Sickness == ""
	}
	for i, p := range servers {
		if p != nil && p.Unhealthy && anyWell {
			servers[i] = nil
		}
	}
	return servers
}

func (a *app) steer() {
	servers := a.inService()
	a.employ(servers)
	awaited := slices.ContainsFunc(servers, func(p *process) bool { return p != nil && p.Incomplete })
	plan := &port.Plan{Reloading: a.rolling != nil || awaited, Stopped: a.rolling == nil && !a.wanted(), Sticky: a.current().Spec.Balance == ipc.Sticky}
	evened := map[*channel.Conn]bool{}
	for _, p := range slices.Concat(servers, a.routeProxies(servers)) {
		if p == nil {
			plan.Serving = append(plan.Serving, "")
			continue
		}
		plan.Serving = append(plan.Serving, p.key)
		for _, conn := range p.conns {
			evened[conn] = conn.Preloaded && evens(p.revision)
		}
	}
	a.evener.among(evened)
	if a.plan == nil || !plan.Equals(a.plan) {
		a.plan = plan
		a.ports.Steer(*plan)
	}
}

func evens(r *revision.Revision) bool {
	return r.Spec.Clustered() && r.Spec.Balance == ipc.Adaptive && r.Preloads() && !r.Proxied()
}

// watchClients warns once for each revision if sticky balancing has nothing to tell clients apart by.
func (a *app) watchClients() {
	if r := a.current(); !spreadsByAddress(r, a.Count) || a.warnedOfClients == r || !a.wanted() || !a.clientWatch.due(a) {
		return
	}
	a.clientWatch.rest(a, time.Second, true)
	if warning := oneClientWarning(a.ports.Leases()); warning != "" {
		a.warnedOfClients = a.current()
		a.noteOfApp("%s", warning)
	}
}

func spreadsByAddress(r *revision.Revision, count int) bool {
	return r.Spec.Balance == ipc.Sticky && count > 1 && !r.Proxied()
}

func oneClientWarning(leases map[string][]port.Lease) string {
	var addresses []port.Address
	for _, held := range leases {
		addresses = withLeases(addresses, held)
	}
	if client, only := port.OnlyClient(addresses); only {
		return fmt.Sprintf("all clients come from %s, as behind nginx, so sticky balancing sends them all to one instance; with --proxy it uses a cookie", client)
	}
	return ""
}
