package cli

import (
	"github.com/spf13/cobra"

	pm2view "gpm/cmd/internal/pm2/view"
	"gpm/ipc"
)

func describeVerb(ui *console, api *connection) *cobra.Command {
	var showEnv bool
	cmd := &cobra.Command{
		Use:               "describe [TARGET]...",
		Aliases:           []string{"desc", "info", "show"},
		Short:             "Show apps in detail",
		ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := api.targets(cmd.Context(), args)
			if err != nil {
				return err
			}
			likePM2 := ui.dialect != asGPM && !ui.json // PM2's form shows NODE_ENV, so it needs the variables.
			query := ipc.AppQuery{Targets: targets, Env: showEnv || likePM2, Connections: true}
			apps, err := api.query(cmd.Context(), query)
			if err != nil {
				return err
			}
			if likePM2 {
				for _, process := range processesOf(api, apps) {
					pm2view.Describe(ui.out, process, showEnv)
				}
				return nil
			}
			return ui.show(apps, func() {
				for i, app := range apps {
					if i > 0 {
						ui.out.Printf("\n")
					}
					ui.out.App(app, showEnv)
				}
				if !showEnv && len(apps) > 0 {
					ui.out.Printf("\n--show-env shows every variable, with its value.\n")
				}
			})
		},
	}
	cmd.Flags().BoolVar(&showEnv, "show-env", false, "show the values of the variables, which may be secrets")
	return cmd
}
