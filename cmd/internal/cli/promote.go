package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func (c *cli) promote() *cobra.Command {
	return c.deciding(ipc.Promote, "Let a canary go on to its next step, or end a probation early")
}

func (c *cli) abort() *cobra.Command {
	return c.deciding(ipc.Abort, "End a canary or a probation, and keep the old revision")
}

func (c *cli) deciding(verb ipc.Verb, short string) *cobra.Command {
	var command ipc.Command
	cmd := forVerb(verb, &cobra.Command{
		Use: "TARGET...", Short: short, Args: takes(1, -1), ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if command.Targets, err = c.targets(cmd.Context(), args); err != nil {
				return err
			}
			return c.run(cmd.Context(), verb, command)
		},
	})
	addNoWait(cmd, &command)
	addWaitDrained(cmd, &command)
	return cmd
}
