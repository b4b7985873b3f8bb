package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func signalVerb(api *connection, runner *verbRunner) *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.SendSignal, &cobra.Command{
		Use:   "SIGNAL TARGET...",
		Short: "Send a signal to instances",
		Args:  takes(2, -1), ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if command.Signal, err = ipc.ParseSignal(args[0]); err != nil {
				return err
			}
			if command.Targets, err = api.targets(cmd.Context(), args[1:]); err != nil {
				return err
			}
			return runner.run(cmd.Context(), ipc.SendSignal, command)
		},
	})
	cmd.Flags().BoolVar(&command.Server, "server", false,
		"send the signal to the app itself, and not to a launcher or script that runs it")
	return cmd
}
