package supervisor

import (
	"gpm/supervisor/internal/ingress/proxy"
	"gpm/supervisor/internal/ingress/serve"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/sockets/handoff"
)

// KeeperProtocol is the version of the keeper's link and handover.
const KeeperProtocol = keeper.Protocol

// KeeperSetup is what RunKeeper needs.
type KeeperSetup = keeper.Setup

// RunKeeper is the keeper's main function.
func RunKeeper(setup KeeperSetup) error { return keeper.Run(setup) }

// Stage returns the main function of the helper process whose first argument is arg. It returns nil for any other arg.
func Stage(arg string) func(args []string) error {
	switch arg {
	case keeper.ExecStageArg:
		return keeper.RunExecStage
	case handoffCheckArg:
		return handoff.Probed
	case proxy.Arg:
		return proxy.Run
	case serve.Arg:
		return serve.Run
	}
	return nil
}
