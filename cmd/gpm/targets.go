package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
)

// targets turns the arguments that only make sense in this folder into targets that the daemon knows.
func (c *cli) targets(ctx context.Context, args []string) (targets []string, _ error) {
	for _, arg := range args {
		switch {
		case !isFile(arg) || c.matches(ctx, arg):
			targets = append(targets, arg)
		case ecosystem.Is(arg):
			names, err := c.appsOf(ctx, arg)
			if err != nil {
				return nil, err
			}
			targets = append(targets, names...)
		default:
			path, err := filepath.Abs(arg)
			if err != nil {
				return nil, err
			}
			targets = append(targets, path)
		}
	}
	return targets, nil
}

// appsOf names those of a file's apps that exist.
func (c *cli) appsOf(ctx context.Context, path string) (names []string, _ error) {
	file, err := ecosystem.Load(path)
	if err != nil {
		return nil, err
	}
	apps, err := c.apps(ctx)
	for _, app := range apps {
		if slices.ContainsFunc(file.Apps, func(d ipc.Declaration) bool { return d.Spec.Name == app.Name }) {
			names = append(names, app.Name)
		}
	}
	if err == nil && names == nil {
		err = fmt.Errorf("none of the apps in %s has been started; `gpm ls` lists those that have", path)
	}
	return names, err
}

func (c *cli) matches(ctx context.Context, target string) bool {
	_, err := c.apps(ctx, target)
	refusal, refused := errors.AsType[*ipc.Error](err)
	return !refused || refusal.Unknown == ""
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (c *cli) completeApps(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if c.findHome() == nil {
		apps, _ := c.apps(cmd.Context()) // A shell has nowhere to show an error.
		for _, app := range apps {
			names = append(names, app.Name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// onTargets is a verb that needs nothing but its targets.
func (c *cli) onTargets(verb ipc.Verb, cmd *cobra.Command) *cobra.Command {
	var command ipc.Command
	cmd.Args, cmd.ValidArgsFunction = takes(1, -1), c.completeApps
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if command.Targets, err = c.targets(cmd.Context(), args); err != nil {
			return err
		}
		return c.run(cmd.Context(), verb, command)
	}
	if verb != ipc.Reset {
		addNoWait(cmd, &command)
	}
	return cmd
}
