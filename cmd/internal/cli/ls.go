package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"gpm/supervisor"
)

func (c *cli) ls() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "ls [TARGET]...",
		Aliases:           []string{"list", "l", "ps", "status"},
		Short:             "List the instances",
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			rows, err := c.list(cmd.Context(), args)
			if err == nil && rows == 0 && !c.json && supervisor.HasSaved(c.home) {
				c.errs.Printf("%s\n", savedHint())
			}
			return err
		},
	}
	c.listing.addFlags(cmd.Flags())
	return cmd
}

func (c *cli) list(ctx context.Context, args []string) (rows int, _ error) {
	if !c.json && (c.face != asGPM || c.listing.mini) {
		targets, err := c.targets(ctx, args)
		if err != nil {
			return 0, err
		}
		return c.listAsPM2(ctx, targets...)
	}
	inOrder, err := c.order()
	if err != nil {
		return 0, err
	}
	instances, err := c.instances(ctx, args)
	if err != nil {
		return 0, err
	}
	slices.SortStableFunc(instances, inOrder)
	return len(instances), c.show(instances, func() { c.out.Instances(instances) })
}

func (c *cli) pid() *cobra.Command {
	var server bool
	cmd := &cobra.Command{
		Use: "pid [TARGET]...", Short: "Print the pid of each instance that runs", ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instances, err := c.instances(cmd.Context(), args)
			if err != nil {
				return err
			}
			pids := []int{}
			for _, instance := range oneForEachID(instances) {
				if server {
					pids = append(pids, instance.ServerPIDs...)
				} else if instance.PID != 0 {
					pids = append(pids, instance.PID)
				}
			}
			return c.show(pids, func() {
				for _, pid := range pids {
					c.out.Printf("%d\n", pid)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&server, "server", false,
		"print the pid of the app itself, and not of a launcher or script that runs it")
	return cmd
}
