package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"gpm/daemon"
	"gpm/ipc"
)

func flushVerb(api *connection, runner *verbRunner) *cobra.Command {
	return forVerb(ipc.Flush, &cobra.Command{
		Use:   "[TARGET]...",
		Short: "Empty logs, and delete their rotated files", ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := api.targets(cmd.Context(), args)
			if err != nil {
				return err
			}
			if _, err := api.client.Ping(cmd.Context()); errors.Is(err, ipc.ErrNoDaemon) && len(targets) == 0 {
				if err := daemon.FlushLogs(api.home); err != nil {
					return err
				}
			}
			return runner.run(cmd.Context(), ipc.Flush, ipc.Command{Targets: targets})
		},
	})
}

func reloadLogsVerb(runner *verbRunner) *cobra.Command {
	return forVerb(ipc.ReopenLogs, &cobra.Command{
		Short: "Open every log file anew, after another program has moved it", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runner.run(cmd.Context(), ipc.ReopenLogs, ipc.Command{})
		},
	})
}
