package cli

import (
	"github.com/spf13/cobra"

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
			apps, err := c.query(cmd.Context(), ipc.AppQuery{Targets: targets, Env: showEnv, Connections: true})
			if err != nil {
				return err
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
