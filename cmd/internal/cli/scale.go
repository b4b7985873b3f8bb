package cli

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"gpm/ipc"
)

func scaleVerb(api *connection, runner *verbRunner) *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Scale, &cobra.Command{
		Use:   "TARGET N|+N|-N",
		Short: "Change the number of instances", ValidArgsFunction: api.completeApps,
		DisableFlagParsing: true, // Otherwise -N would be read as a flag.
	})
	addNoWait(cmd, &command)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var negative []string
		args = slices.DeleteFunc(args, func(arg string) bool {
			_, err := strconv.Atoi(arg)
			if err == nil && arg[0] == '-' {
				negative = append(negative, arg)
			}
			return err == nil && arg[0] == '-'
		})
		flags := cmd.Flags()
		flags.AddFlagSet(cmd.InheritedFlags())
		if err := flags.Parse(args); err != nil {
			return unknownFlag(cmd, err)
		}
		if flags.Changed("help") {
			return cmd.Help()
		}
		args = append(flags.Args(), negative...)
		if err := takes(2, 2)(cmd, args); err != nil {
			return err
		}
		command.Count = args[1]
		if command.Targets, err = api.targets(cmd.Context(), args[:1]); err != nil {
			return err
		}
		return runner.run(cmd.Context(), ipc.Scale, command)
	}
	return cmd
}
