package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"gpm/ipc"
)

func triggerVerb(ui *console, api *connection) *cobra.Command {
	var t ipc.Trigger
	cmd := &cobra.Command{
		Use:               "trigger TARGET ACTION [PARAMETERS]",
		Short:             "Run an action that the app declares with tx2 or @pm2/io, and print the replies",
		Args:              takes(2, -1),
		ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			t.Action = args[1]
			t.Parameters = strings.Join(args[2:], " ")
			if t.Targets, err = api.targets(cmd.Context(), args[:1]); err != nil {
				return err
			}
			deliveries, err := api.client.Trigger(cmd.Context(), t)
			if err != nil {
				return asUnknownTarget(err, t.Targets...)
			}
			return ui.delivered(deliveries, deliveries)
		},
	}
	cmd.Flags().TextVar(&t.Timeout, "timeout", ipc.DefaultCallTimeout, "wait this `duration` for the replies")
	return cmd
}
