package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func pauseVerb(ui *console, api *connection, runner *verbRunner) *cobra.Command {
	return targetsVerb(ui, api, runner, ipc.Pause, &cobra.Command{
		Use:   "TARGET...",
		Short: "Let requests in flight finish, and have the proxy hold new ones",
	})
}

func resumeVerb(ui *console, api *connection, runner *verbRunner) *cobra.Command {
	return targetsVerb(ui, api, runner, ipc.Resume, &cobra.Command{
		Use:   "TARGET...",
		Short: "Let the requests of a paused app through",
	})
}
