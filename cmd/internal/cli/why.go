package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"gpm/ipc"
	"gpm/supervisor"
)

func (c *cli) why() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "why APP",
		Short:             "Tell what has gone wrong with an app: its crashes, their stacks, and what came before",
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			story, err := c.client.Why(cmd.Context(), args[0])
			if errors.Is(err, ipc.ErrNoDaemon) {
				story, err = supervisor.Why(c.home, args[0])
			}
			if err != nil {
				return err
			}
			return c.show(story, func() {
				// A deleted app has a story, and no present.
				apps, _ := c.query(cmd.Context(), ipc.AppQuery{Targets: []string{story.App}, Connections: true})
				c.out.Story(story, apps, all)
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "show the stack of every error, and every change on record")
	return cmd
}
