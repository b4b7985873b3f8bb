package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"gpm/ipc"
	"gpm/ipc/launch"
)

func envVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use:               "env TARGET",
		Short:             "Print the variables of an instance, or of an app's first, with their values",
		Args:              takes(1, 1),
		ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instances, err := api.instances(cmd.Context(), args)
			if err != nil {
				return err
			}
			if len(instances) == 0 || instances[0].Name != instances[len(instances)-1].Name {
				return fmt.Errorf("%q is not one app; give a name or an id from `gpm ls`", args[0])
			}
			apps, err := api.query(cmd.Context(), ipc.AppQuery{Targets: []string{instances[0].Name}, Env: true})
			if err != nil {
				return err
			}
			env := launch.Variables(&apps[0], &instances[0])
			return ui.show(env, func() {
				for _, name := range slices.Sorted(maps.Keys(env)) {
					ui.out.Line(name + ": " + env[name])
				}
			})
		},
	}
}
