package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func promoteVerb(api *connection, runner *verbRunner) *cobra.Command {
	return trialVerb(api, runner, ipc.Promote, "Let a canary go on to its next step, or end a probation early")
}

func abortVerb(api *connection, runner *verbRunner) *cobra.Command {
	return trialVerb(api, runner, ipc.Abort, "End a canary or a probation, and keep the old revision")
}

func trialVerb(api *connection, runner *verbRunner, verb ipc.Verb, short string) *cobra.Command {
	var command ipc.Command
	cmd := forVerb(verb, &cobra.Command{
		Use: "TARGET...", Short: short, Args: takes(1, -1), ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if command.Targets, err = api.targets(cmd.Context(), args); err != nil {
				return err
			}
			return runner.run(cmd.Context(), verb, command)
		},
	})
	addNoWait(cmd, &command)
	addWaitDrained(cmd, &command)
	return cmd
}
