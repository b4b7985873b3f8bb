package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func (c *cli) events() *cobra.Command {
	return &cobra.Command{
		Use:               "events [TARGET]...",
		Short:             "Follow starts, exits, reload steps and the instances' messages",
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := c.targets(cmd.Context(), args)
			if err != nil {
				return err
			}
			return noApp(c.client.Events(cmd.Context(), targets, func(event ipc.Event) error {
				return c.show(event, func() { c.out.Event(event) })
			}), targets...)
		},
	}
}
