package main

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func (c *cli) signal() *cobra.Command {
	return &cobra.Command{
		Use: "signal SIGNAL TARGET...", Aliases: []string{"sendSignal"}, Short: "Send a signal to instances",
		Args: takes(2, -1), ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var command ipc.Command
			if command.Signal, err = ipc.ParseSignal(args[0]); err != nil {
				return err
			}
			if command.Targets, err = c.targets(cmd.Context(), args[1:]); err != nil {
				return err
			}
			return c.run(cmd.Context(), ipc.SendSignal, command)
		},
	}
}
