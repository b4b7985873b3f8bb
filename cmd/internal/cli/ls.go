package cli

import (
	"github.com/spf13/cobra"

	"gpm/supervisor"
)

func (c *cli) ls() *cobra.Command {
	return &cobra.Command{
		Use:               "ls [TARGET]...",
		Aliases:           []string{"list", "l", "ps", "status"},
		Short:             "List the instances",
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instances, err := c.instances(cmd.Context(), args)
			if err != nil {
				return err
			}
			return c.show(instances, func() {
				if c.out.Instances(instances); len(instances) == 0 && supervisor.HasSaved(c.home) {
					c.errs.Printf("%s\n", savedHint)
				}
			})
		},
	}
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
