package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"gpm/ipc"
)

func (c *cli) history() *cobra.Command {
	return &cobra.Command{
		Use:               "history APP",
		Short:             "List an app's last revisions, with their folders, commits and outcomes",
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			app, err := c.oneApp(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return c.show(app.History, func() { c.out.History(app) })
		},
	}
}

func (c *cli) oneApp(ctx context.Context, arg string) (ipc.App, error) {
	targets, err := c.targets(ctx, []string{arg})
	if err != nil {
		return ipc.App{}, err
	}
	apps, err := c.apps(ctx, targets...)
	if err != nil {
		return ipc.App{}, err
	} else if len(apps) != 1 {
		return ipc.App{}, fmt.Errorf("%q matches %d apps; give one app's name", arg, len(apps))
	}
	return apps[0], nil
}
