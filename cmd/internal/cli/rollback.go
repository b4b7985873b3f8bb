package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
	"gpm/ipc/shell"
)

func (c *cli) rollback() *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Rollback, &cobra.Command{
		Use:   "APP [REVISION] | TARGET...",
		Short: "Reload to an earlier revision", Args: takes(1, -1), ValidArgsFunction: c.completeApps,
		Long: `Reload to an earlier revision, by default the one that ran before this one.

Its folder, settings and variables come back. Code that was overwritten in place cannot.
Of several apps, a one-off job is not run again, and one that the last reload skipped stays.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := c.loadSaved(); err != nil {
				return err
			} else if command.Targets, command.Revision, err = c.rollbackTargets(cmd.Context(), args); err != nil {
				return err
			}
			return c.run(cmd.Context(), ipc.Rollback, command)
		},
	})
	addNoWait(cmd, &command)
	addWaitDrained(cmd, &command)
	addAcceptPorts(cmd, &command)
	cmd.Flags().BoolVar(&command.KeepEnv, "keep-env", false,
		"keep today's variables, such as a secret that has changed")
	return cmd
}

// rollbackTargets names whole apps. A second and last argument is a revision, unless it is the name of something.
func (c *cli) rollbackTargets(ctx context.Context, args []string) (names []string, revision int, _ error) {
	if last := args[len(args)-1]; len(args) == 2 {
		if number, err := strconv.Atoi(last); err == nil || !ecosystem.IsFile(last) && !c.matches(ctx, last) {
			app, err := c.oneApp(ctx, args[0])
			if err == nil && number < 1 {
				const neither = "%q is not a revision's number, or another app; `gpm history %s` lists the revisions"
				err = fmt.Errorf(neither, last, shell.Quote(app.Name))
			}
			return []string{app.Name}, number, err
		}
	}
	targets, err := c.targets(ctx, args)
	if err != nil {
		return nil, 0, err
	}
	apps, err := c.apps(ctx, targets...)
	for _, app := range apps {
		names = append(names, app.Name)
	}
	return names, 0, err
}
