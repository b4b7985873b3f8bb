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

func (c *cli) rollback() *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Rollback, &cobra.Command{
		Use:   "TARGET... [REVISION|FOLDER|COMMIT]",
		Short: "Reload to an earlier revision", Args: takes(1, -1), ValidArgsFunction: c.completeApps,
		Long: `Reload to an earlier revision, by default the one that ran before this one.

Its folder, settings and variables come back. If its code has been overwritten, nothing changes.
The apps of a file all go to one release, and a one-off job is not run again.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := c.loadSaved(); err != nil {
				return err
			} else if err = c.aimRollback(cmd.Context(), args, &command); err != nil {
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
	cmd.Flags().BoolVar(&command.KeepRelease, "keep-release", false,
		"keep today's code, and bring back only the settings and variables")
	return cmd
}

// aimRollback names whole apps. The last of several arguments says where they go, unless it is a target itself.
func (c *cli) aimRollback(ctx context.Context, args []string, command *ipc.Command) error {
	// A longer number is a time, or a commit.
	const highestRevision = 999_999
	last := args[len(args)-1]
	number, notNumber := strconv.Atoi(last)
	switch {
	case len(args) == 1:
	case notNumber == nil && number < 1:
		return fmt.Errorf("%q is not a revision's number; `gpm history APP` lists the revisions", last)
	case notNumber == nil && len(args) == 2 && number <= highestRevision:
		args, command.Revision = args[:1], number
	case !ecosystem.IsFile(last) && !c.matches(ctx, last):
		args, command.Release = args[:len(args)-1], releaseName(last)
	}
	targets, err := c.targets(ctx, args)
	if err != nil {
		return err
	}
	apps, err := c.apps(ctx, targets...)
	for _, app := range apps {
		command.Targets = append(command.Targets, app.Name)
	}
	return err
}

// releaseName turns a path into that of the real folder, which may have gone. It leaves a bare name or a commit alone.
func releaseName(arg string) string {
	path, err := filepath.Abs(arg)
	if err != nil {
		return arg
	}
	if real, err := filepath.EvalSymlinks(path); err == nil && (real != path || strings.Contains(arg, "/")) {
		return real
	} else if strings.Contains(arg, "/") {
		return path
	}
	return arg
}
