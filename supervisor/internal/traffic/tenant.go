package traffic

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

const defaultPauseTimeout = 30 * time.Second

// tenant is an app on a front.
type tenant struct {
	app      *Proxy
	address  addr.Address
	settings *revision.Revision // the last that clashed with no other
	reserved *revision.Revision // one that is being deployed
	opened   bool               // an instance has been, or is about to be, behind the front
}

// needs is false for an app that has stopped or moved. It keeps its hosts, but not the front.
func (t *tenant) needs() bool { return t.opened && t.app.plan.Proxies[t.address] == t.settings }

// admit follows an app's plan.
func (f *front) admit(p *Proxy) {
	name, wanted := p.site.Name(), p.plan.Proxies[f.address]
	t := f.tenants[name]
	if t == nil || t.app != p {
		t = &tenant{app: p, address: f.address}
	}
	hasTargets := slices.ContainsFunc(p.plan.Targets, func(target Target) bool { return target.isBehind(f.address) })
	if !p.plan.Deploying {
		t.reserved = nil
	}
	switch current := p.plan.Current; {
	case wanted != nil && f.clash(name, wanted) == nil:
		// An adopted app with no instance may be one that has been waiting for another's address.
		had := p.restoring && (f.host == p || p.plan.Paused)
		t.settings, t.opened = wanted, t.opened || hasTargets || had || p.plan.Resting
	case wanted == nil && current != nil && slices.Contains(current.ProxyAddresses(), f.address):
		t.settings, t.opened = current, false
	case wanted == nil && hasTargets && t.settings != nil:
		t.opened = false
	default:
		if f.tenants[name] == t {
			delete(f.tenants, name)
		}
		return
	}
	f.tenants[name] = t
}

// reserve keeps a revision's hosts from other apps while it is deployed.
func (f *front) reserve(p *Proxy, r *revision.Revision) error {
	if err := f.clash(p.site.Name(), r); err != nil {
		return err
	}
	if f.admit(p); f.tenants[p.site.Name()] == nil {
		return f.clash(p.site.Name(), p.plan.Proxies[f.address])
	}
	t := f.tenants[p.site.Name()]
	t.reserved, t.opened = r, true
	return nil
}

func (f *front) clash(name string, r *revision.Revision) error {
	for _, other := range f.tenants {
		if other.app.site.Name() == name || !other.needs() {
			continue
		}
		for _, theirs := range []*revision.Revision{other.settings, other.reserved} {
			if theirs == nil {
				continue
			} else if err := r.Clash(theirs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tenant) uid() uint32 {
	if account := t.settings.Account; account != nil {
		return account.Uid
	}
	return uint32(os.Geteuid())
}

func (t *tenant) routingFor(process *proxyProcess) *channel.Routing {
	r, spec := t.settings, &t.settings.Spec
	routing := &channel.Routing{
		Hosts: r.Routing.Hosts, Prefix: r.Routing.Prefix, Trusted: r.Trusted, AccessLog: spec.AccessLog,
		Stopped: !t.needs(), Leaving: maps.Clone(t.app.leaving),
	}
	if t.needs() {
		routing.Hold, routing.Asleep = time.Duration(spec.ListenTimeout), t.app.plan.Knock != nil
	}
	if spec.StickyBy == "address" {
		routing.ByAddress = true
	} else if spec.Balance == ipc.Sticky { // Cookies ignore ports, so each app has its own name for it.
		routing.Cookie = fmt.Sprintf("gpm_%08x", crc32.ChecksumIEEE([]byte(t.app.site.Name())))
	}
	if t.app.plan.Paused {
		routing.Pause = &channel.Pause{Hold: defaultPauseTimeout, Page: r.Routing.PausePage}
		if spec.PauseTimeout > 0 {
			routing.Pause.Hold = time.Duration(spec.PauseTimeout)
		}
	}
	if r.Routing.TLS != nil {
		routing.TLS = &channel.TLS{Port: r.Proxy.TCP.Port()}
	}
	if !process.exposed {
		t.addKeys(routing)
	}
	t.addBackends(routing, process)
	return routing
}

func (t *tenant) addKeys(routing *channel.Routing) {
	routing.Challenges = t.app.certs.Challenges()
	if routing.TLS != nil {
		routing.TLS.Certificates = t.app.certs.Get(t.settings.Routing.TLS)
	}
}

func (t *tenant) addBackends(routing *channel.Routing, process *proxyProcess) {
	for _, target := range t.app.plan.Targets {
		// The last clients of a front that closes are served by the instances that stay for them.
		stays := process.closing() && !t.app.drained[target.Serial]
		untried := target.Canary && (target.Weight == 0 || !process.counts)
		if !target.isBehind(t.address) || target.Draining && !stays || untried {
			continue
		}
		routing.Backends = append(routing.Backends, channel.Backend{
			Serial: target.Serial, Index: target.Index, Address: target.Backend, HTTP2: target.HTTP2,
		})
		if target.Canary {
			routing.Canary, routing.Percent = append(routing.Canary, target.Serial), t.app.plan.canaryPercent()
		}
	}
}
