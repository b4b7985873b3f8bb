package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"gpm/ipc"
	"gpm/ipc/pm2"
)

type object = map[string]any

func (c *cli) jlist() *cobra.Command {
	return &cobra.Command{
		Use: "jlist", Short: "List the instances as JSON, with PM2's fields", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.json = true
			apps, err := c.query(cmd.Context(), ipc.AppQuery{Env: true})
			if err != nil {
				return err
			}
			return c.show(pm2.List(apps), nil)
		},
	}
}

// oneForEachID keeps the process that serves, where a reload has left several.
func oneForEachID(instances []ipc.Instance) []ipc.Instance {
	return slices.CompactFunc(instances, func(a, b ipc.Instance) bool { return a.ID == b.ID })
}
