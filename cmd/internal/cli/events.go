package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func eventsVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use:               "events [TARGET]...",
		Short:             "Follow starts, exits, reload steps and the instances' messages",
		ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := api.targets(cmd.Context(), args)
			if err != nil {
				return err
			}
			return asUnknownTarget(api.client.Events(cmd.Context(), targets, func(event ipc.Event) error {
				return ui.show(event, func() { ui.out.Event(event) })
			}), targets...)
		},
	}
}
