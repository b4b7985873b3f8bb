package cli

import (
	"github.com/spf13/cobra"

	pm2view "gpm/cmd/internal/pm2/view"
	"gpm/ipc"
)

func (c *cli) describe() *cobra.Command {
	var showEnv bool
	cmd := &cobra.Command{
		Use:               "describe [TARGET]...",
		Aliases:           []string{"desc", "info", "show"},
		Short:             "Show apps in detail",
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := c.targets(cmd.Context(), args)
			if err != nil {
				return err
			}
			likePM2 := c.face != asGPM && !c.json // It shows NODE_ENV.
			query := ipc.AppQuery{Targets: targets, Env: showEnv || likePM2, Connections: true}
			apps, err := c.query(cmd.Context(), query)
			if err != nil {
				return err
			} else if likePM2 {
				for _, process := range c.processesOf(apps) {
					pm2view.Describe(c.out, process, showEnv)
				}
				return nil
			}
			return c.show(apps, func() {
				for i, app := range apps {
					if i > 0 {
						c.out.Printf("\n")
					}
					c.out.App(app, showEnv)
				}
				if !showEnv && len(apps) > 0 {
					c.out.Printf("\n--show-env shows every variable, with its value.\n")
				}
			})
		},
	}
	cmd.Flags().BoolVar(&showEnv, "show-env", false, "show the values of the variables, which may be secrets")
	return cmd
}
