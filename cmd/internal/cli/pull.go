package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/checkout"
	"gpm/ipc"
)

func (c *cli) pull() *cobra.Command {
	return c.moving(&cobra.Command{
		Use: "pull APP [COMMIT]", Short: "Move an app's git checkout to its upstream, or a commit, and reload",
		Args: takes(1, 2),
	}, func(tree checkout.Tree, args []string) (string, error) { return tree.Fetched(append(args, "")[1]) })
}

func (c *cli) forward() *cobra.Command {
	return c.moving(&cobra.Command{
		Use: "forward APP", Short: "Move it one commit towards its upstream, and reload", Args: takes(1, 1),
	}, func(tree checkout.Tree, _ []string) (string, error) { return tree.Next() })
}

func (c *cli) backward() *cobra.Command {
	return c.moving(&cobra.Command{
		Use: "backward APP", Short: "Move it one commit back, and reload", Args: takes(1, 1),
	}, func(tree checkout.Tree, _ []string) (string, error) { return tree.Previous() })
}

// moving makes a verb that takes an app to the commit that choose gives.
func (c *cli) moving(cmd *cobra.Command, choose func(checkout.Tree, []string) (string, error)) *cobra.Command {
	cmd.ValidArgsFunction = c.completeApps
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		apps, err := c.apps(cmd.Context(), args[0])
		if err != nil {
			return err
		} else if len(apps) != 1 {
			return fmt.Errorf("%q is not one app; give a name from `gpm ls`", args[0])
		}
		tree, err := checkout.Open(apps[0].Cwd)
		if err != nil {
			return err
		}
		commit, err := choose(tree, args)
		if err != nil {
			return err
		}
		return c.moveTo(cmd.Context(), apps[0].Name, tree, commit)
	}
	return cmd
}

// moveTo puts the files back if the reload fails, or the next crash would start the code that has failed.
func (c *cli) moveTo(ctx context.Context, app string, tree checkout.Tree, commit string) error {
	tell := func(format string, commit string) {
		c.progress(ipc.Progress{App: app, Message: fmt.Sprintf(format, commit)})
	}
	if commit == tree.Head {
		tell("it is at commit %.10s already", commit)
		return c.show(ipc.Result{OK: true, Instances: []ipc.Instance{}}, func() {})
	} else if err := tree.Move(commit); err != nil {
		return err
	}
	tell("its checkout is at commit %.10s", commit)
	failure := c.run(ctx, ipc.Reload, ipc.Command{Targets: []string{app}})
	if failure == nil {
		return nil
	} else if err := tree.Move(tree.Head); err != nil {
		c.errs.Warning("the checkout is not put back: " + err.Error())
	} else {
		tell("its checkout is back at commit %.10s", tree.Head)
	}
	return failure
}
