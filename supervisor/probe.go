package supervisor

import (
	"gpm/ipc"
	"gpm/supervisor/internal/process/cgroup"
	"gpm/supervisor/internal/sockets/handoff"
	"gpm/supervisor/internal/sockets/port"
	"gpm/supervisor/internal/watch"
)

// probeArg is the first argument with which a probe runs this program; it must then call probed.
const probeArg = "__probe"

// probed is the child that a probe hands a socket to.
func probed(args []string) error { return handoff.Probed(args) }

// Probe tries something that gpm needs of the host. An error is a cause, "; " and a remedy.
type Probe struct {
	Name string
	Try  func() (summary string, _ error)
}

// Probes need no daemon, and leave nothing behind.
func Probes() []Probe {
	return []Probe{
		probe("handoff", "a program that is not Node can share a port",
			func() error { return handoff.Probe(probeArg) }),
		probe("steering", "a connection reaches the socket that gpm picks", port.ProbeSteering),
		probe("sock_diag", "a drain can see which connections are open", port.ProbeSurvey),
		{"watch", watch.Probe},
	}
}

// ProbeLimits says which limits the gpm with this pid can enforce. It fails only for one that an app has.
func ProbeLimits(pid int, apps []ipc.App) (summary string, _ error) { return cgroup.Probe(pid, apps) }

func probe(name, summary string, try func() error) Probe {
	return Probe{name, func() (string, error) { return summary, try() }}
}
