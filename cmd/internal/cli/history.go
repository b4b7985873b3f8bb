package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"gpm/ipc"
	"gpm/ipc/shell"
)

func (c *cli) history() *cobra.Command {
	return &cobra.Command{
		Use:               "history APP",
		Short:             "List an app's last revisions, with their folders and outcomes",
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

func (c *cli) rollback() *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Rollback, &cobra.Command{
		Use:   "APP [REVISION]",
		Short: "Reload to an earlier revision", Args: takes(1, 2), ValidArgsFunction: c.completeApps,
		Long: `Reload to an earlier revision, by default the one that ran before this one.

Its folder, settings and variables come back. Code that was overwritten in place cannot.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.loadSaved(); err != nil {
				return err
			}
			app, err := c.oneApp(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if command.Targets = []string{app.Name}; len(args) == 2 {
				if command.Revision, err = strconv.Atoi(args[1]); err != nil || command.Revision < 1 {
					return fmt.Errorf("%q is not a revision's number; `gpm history %s` lists them",
						args[1], shell.Quote(app.Name))
				}
			}
			return c.run(cmd.Context(), ipc.Rollback, command)
		},
	})
	addNoWait(cmd, &command)
	addAcceptPorts(cmd, &command)
	return cmd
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
