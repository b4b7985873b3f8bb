package supervisor

import (
	"fmt"
	"regexp"
	"slices"

	"gpm/ipc/shell"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/revision"
)

// A caveat is a promise that gpm cannot keep for a program, with a remedy that is safe for it.

// dataStores keep what their clients write, so a second process loses some of it.
var dataStores = []string{
	"redis-server", "valkey-server", "keydb-server", "dragonfly", "memcached", "postgres", "postmaster", "mysqld", "mariadbd",
	"mongod", "etcd", "influxd", "clickhouse", "cockroach", "prometheus", "minio", "meilisearch", "beanstalkd", "mosquitto",
	"nats-server", "nsqd", "consul", "vault",
}

const proxyRemedy = "for an HTTP server that reads $PORT, `--proxy ADDRESS` avoids that"

// noteCaveats tells of those that no other process of the app has had.
func (a *app) noteCaveats(p *process) {
	known := a.processCaveats()
	p.Caveats = a.caveatsOf(p)
	for _, caveat := range p.Caveats {
		if !slices.Contains(known, caveat) {
			a.warnOfApp(caveat)
		}
	}
}

func (a *app) processCaveats() (all []string) {
	for _, p := range a.Processes {
		for _, caveat := range p.Caveats {
			if p.Phase == serving && !slices.Contains(all, caveat) {
				all = append(all, caveat)
			}
		}
	}
	return all
}

// caveats are those of the current revision and of the processes that serve.
func (a *app) caveats() []string { return slices.Concat(a.current().Caveats, a.processCaveats()) }

func (a *app) caveatsOf(p *process) []string {
	all := []string{a.droppedPorts(p), a.unusedPort(p), a.unsharedPorts(p), a.unsharedPath(p), a.uncutConnections(p), a.lostPrivileges(p)}
	if p.Handoff && !p.revision.HandsOff() {
		all = append(all, "its server gets no preload, so its instances share their port by bind handoff")
	}
	if p.NoPreload {
		all = append(all, revision.PermissionCaveat)
	}
	return slices.DeleteFunc(all, func(caveat string) bool { return caveat == "" })
}

func (a *app) droppedPorts(p *process) string {
	if v := a.judge(p); len(v.Missing) > 0 {
		return fmt.Sprintf("it no longer listens on %s, so clients are refused there; if that is a fault, `gpm rollback` undoes it", v.Lacks())
	}
	return ""
}

// unusedPort is about a port key that binds the app to nothing, as a PM2 file's does.
func (a *app) unusedPort(p *process) string {
	r := p.revision
	if r.Spec.Port == 0 || r.HeldToPort() || r.IsJob() || r.Proxied() {
		return ""
	}
	number := portVariable(r, p.Index)
	if slices.ContainsFunc(a.addresses(p), func(address port.Address) bool { return address.TCP.Port() == number }) {
		return ""
	}
	return fmt.Sprintf("its file sets port to %d, and it does not listen there yet; if it must, give it a health_check", number)
}

// ownAddresses are the fixed ones that the process has bound without gpm.
func (a *app) ownAddresses(p *process) []port.Address {
	return slices.DeleteFunc(a.fixedAddresses(p), func(address port.Address) bool {
		return !slices.Contains(p.Bound, address) || address.TCP.Port() == p.PrivatePort
	})
}

func (a *app) unsharedPorts(p *process) string {
	own := a.ownAddresses(p)
	if len(own) == 0 || p.revision.IsJob() {
		return ""
	} else if p.revision.Spec.Clustered() {
		return fmt.Sprintf("it binds %s itself, so a second process cannot, and a reload fails; "+
			"use `gpm restart`, or `--exec-mode fork`, which stops the old process first", list(own))
	}
	gap := fmt.Sprintf("it binds %s itself, so a reload leaves a gap in which connections are refused", list(own))
	if store := a.dataStore(p); store != "" {
		return fmt.Sprintf("%s; %s keeps data, so two must never run at once: reload it when its clients can wait", gap, store)
	} else if p.BindsItself || p.revision.Proxied() {
		return gap + "; `--listen ADDRESS` avoids that for a server that takes sockets as from systemd"
	}
	return gap + "; " + proxyRemedy + ", and so does `-i 1`, which is safe only if two of it may run at once on the same data"
}

// unsharedPath is about a program that serves on a Unix socket alone, as handoff shares only TCP.
func (a *app) unsharedPath(p *process) string {
	if !p.Handoff || a.countPorts(p) > 0 {
		return ""
	}
	paths := port.UnixListeners(a.tree(p))
	if len(paths) == 0 {
		return ""
	}
	return fmt.Sprintf("it binds %s itself, which instances cannot share, so a reload may leave it unreachable; "+
		"use a TCP port, `--listen %s` if it takes sockets as from systemd, or `--exec-mode fork`", list(paths), shell.Quote(paths[0].String()))
}

func (a *app) uncutConnections(p *process) string {
	unreachable := func(lease port.Lease) bool { return lease.Listening && !lease.Takes }
	if p.revision.Activated() && p.node != "" || !slices.ContainsFunc(a.ports.LeasesOf(p.key), unreachable) {
		return ""
	}
	if store := a.dataStore(p); store != "" && p.revision.Spec.Clustered() {
		return store + " keeps data, and in cluster mode two of it run at once, which loses writes; " +
			"run one instance with `--exec-mode fork`"
	}
	return "a reload loses no new connection, but cuts the keep-alive ones that outlast drain_timeout; " + proxyRemedy
}

func (a *app) lostPrivileges(p *process) string {
	if !p.Handoff || !proc.DeniedPrivileges(p.root.PID, p.revision.Path) {
		return ""
	}
	return fmt.Sprintf("under bind handoff %s runs without its setuid bit or capabilities; %s", p.revision.Path, proxyRemedy)
}

func (a *app) dataStore(p *process) string {
	for _, member := range a.tree(p) {
		if slices.Contains(dataStores, member.Name) {
			return member.Name
		}
	}
	return ""
}

// singletonRemedy is for a process that has exited over a pid or lock file of its sibling's.
func (a *app) singletonRemedy(p *process, output []string) string {
	locked := regexp.MustCompile(`(?i)already running|another .*(process|instance)|pid.?file|lock.?file|(acquire|obtain) .*lock`)
	if p.Exit == nil || len(a.Processes) < 2 || !p.revision.Spec.Clustered() || !slices.ContainsFunc(output, locked.MatchString) {
		return ""
	}
	return "; if it refuses to run beside itself, turn its lock off or name the file after $GPM_TAG, " +
		"which differs in each process, or else run one instance with `--exec-mode fork`"
}
