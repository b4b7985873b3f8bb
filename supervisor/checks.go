package supervisor

import (
	"gpm/ipc"
	"gpm/supervisor/internal/process/cgroup"
	"gpm/supervisor/internal/sockets/handoff"
	"gpm/supervisor/internal/sockets/port"
	"gpm/supervisor/internal/watch"
)

// handoffCheckArg is the first argument of the child to which the check of bind handoff hands a socket.
const handoffCheckArg = "__probe"

// MachineCheck tries something that gpm needs of the machine. An error has a cause, "; " and a remedy.
type MachineCheck struct {
	Name string
	Try  func() (summary string, _ error)
}

// MachineChecks lists the checks of `gpm doctor` that need no daemon. They leave nothing behind.
func MachineChecks() []MachineCheck {
	return []MachineCheck{
		machineCheck("handoff", "a program that is not Node can share a port",
			func() error { return handoff.Probe(handoffCheckArg) }),
		machineCheck("steering", "a connection reaches the socket that gpm picks", port.ProbeSteering),
		machineCheck("sock_diag", "a drain can see which connections are open", port.ProbeSurvey),
		{"watch", watch.Probe},
	}
}

// CheckLimits says which limits the gpm with this pid can enforce.
// It fails only if an app has a limit that cannot be enforced.
func CheckLimits(pid int, apps []ipc.App) (summary string, _ error) { return cgroup.Probe(pid, apps) }

func machineCheck(name, summary string, try func() error) MachineCheck {
	return MachineCheck{name, func() (string, error) { return summary, try() }}
}
