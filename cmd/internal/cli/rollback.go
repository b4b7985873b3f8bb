package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
)

func rollbackVerb(api *connection, runner *verbRunner) *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Rollback, &cobra.Command{
		Use:   "TARGET... [REVISION|FOLDER|COMMIT]",
		Short: "Reload to an earlier revision", Args: takes(1, -1), ValidArgsFunction: api.completeApps,
		Long: `Reload to an earlier revision, by default the one that ran before this one.

Its folder, settings and variables come back. If its code has been overwritten, nothing changes.
The apps of a file all go to one release, and a one-off job is not run again.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := api.loadSaved(); err != nil {
				return err
			} else if err = parseRollbackArgs(cmd.Context(), api, args, &command); err != nil {
				return err
			}
			return runner.run(cmd.Context(), ipc.Rollback, command)
		},
	})
	addNoWait(cmd, &command)
	addWaitDrained(cmd, &command)
	addAcceptPorts(cmd, &command)
	cmd.Flags().BoolVar(&command.KeepEnv, "keep-env", false,
		"keep today's variables, such as a secret that has changed")
	cmd.Flags().BoolVar(&command.KeepRelease, "keep-release", false,
		"keep today's code, and bring back only the settings and variables")
	return cmd
}

// parseRollbackArgs sets the command's targets to whole apps.
// The last of several arguments is the revision or release to return to, unless that argument is a target itself.
func parseRollbackArgs(ctx context.Context, api *connection, args []string, command *ipc.Command) error {
	// A larger number is a timestamp that names a release folder, or a commit.
	const highestRevision = 999_999
	last := args[len(args)-1]
	number, notNumber := strconv.Atoi(last)
	switch {
	case len(args) == 1:
	case notNumber == nil && number < 1:
		return fmt.Errorf("%q is not a revision's number; `gpm history APP` lists the revisions", last)
	case notNumber == nil && len(args) == 2 && number <= highestRevision:
		args = args[:1]
		command.Revision = number
	case !ecosystem.IsFile(last) && !api.matches(ctx, last):
		args = args[:len(args)-1]
		command.Release = releaseName(last)
	}
	targets, err := api.targets(ctx, args)
	if err != nil {
		return err
	}
	apps, err := api.apps(ctx, targets...)
	for _, app := range apps {
		command.Targets = append(command.Targets, app.Name)
	}
	return err
}

// releaseName resolves a path to the real folder, or makes it absolute if the folder has gone.
// A bare name or a commit is returned as it is.
func releaseName(arg string) string {
	path, err := filepath.Abs(arg)
	if err != nil {
		return arg
	}
	if real, err := filepath.EvalSymlinks(path); err == nil && (real != path || strings.Contains(arg, "/")) {
		return real
	}
	if strings.Contains(arg, "/") {
		return path
	}
	return arg
}
