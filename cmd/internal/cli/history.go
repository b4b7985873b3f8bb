package cli

import "github.com/spf13/cobra"

func historyVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use:               "history APP",
		Short:             "List an app's last revisions, with their folders, commits and outcomes",
		Args:              takes(1, 1),
		ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			app, err := api.oneApp(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return ui.show(app.History, func() { ui.out.History(app) })
		},
	}
}
