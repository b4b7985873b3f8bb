package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
)

// targets turns the arguments that only make sense in this folder into targets that the daemon knows.
func (c *cli) targets(ctx context.Context, args []string) ([]string, error) {
	return c.chosenTargets(ctx, args, &choice{})
}

func (c *cli) chosenTargets(ctx context.Context, args []string, chosen *choice) (targets []string, _ error) {
	var files []string
	for _, arg := range args {
		switch {
		case arg != ecosystem.Stdin && (!ecosystem.IsFile(arg) || c.matches(ctx, arg)):
			targets = append(targets, arg)
		case ecosystem.Is(arg):
			files = append(files, arg)
		default:
			path, err := filepath.Abs(arg)
			if err != nil {
				return nil, err
			}
			targets = append(targets, path)
		}
	}
	if files == nil && chosen.only != nil && slices.Contains(targets, "all") {
		return nil, errors.New("--only chooses among the apps of an ecosystem file; name the apps in place of all")
	} else if files == nil {
		if chosen.only != nil {
			c.errs.Warning(strayOnly)
		}
		return targets, nil
	}
	names, err := c.appsOf(ctx, files, chosen)
	return append(targets, names...), err
}

// appsOf names those of the files' apps that exist.
func (c *cli) appsOf(ctx context.Context, files []string, chosen *choice) ([]string, error) {
	existing, err := c.apps(ctx)
	if err != nil {
		return nil, err
	}
	var declared []ipc.Declaration
	for _, name := range files {
		file, err := chosen.load(name, existing)
		if err != nil {
			return nil, err
		}
		declared = append(declared, file.Apps...)
	}
	names, err := chosen.named(declared)
	names = slices.DeleteFunc(names, func(name string) bool { return !hasApp(existing, name) })
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("none of the apps in %s has been started; `gpm ls` lists those that have",
			strings.Join(files, " and "))
	}
	return names, err
}

func (c *cli) matches(ctx context.Context, target string) bool {
	_, err := c.apps(ctx, target)
	refusal, refused := errors.AsType[*ipc.Error](err)
	return !refused || refusal.Unknown == ""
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
	command, farewell := ipc.Command{Changes: ipc.Settings{}}, new(settingFlags)
	chosen := choice{warn: c.errs.Warning}
	chosen.addFlags(cmd, "the `NAME` that append_env_to_name has given to a file's apps")
	cmd.Args, cmd.ValidArgsFunction = takes(1, -1), c.completeApps
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		farewell.report(c.errs)
		if command.Targets, err = c.chosenTargets(cmd.Context(), args, &chosen); err != nil {
			return err
		}
		return c.run(cmd.Context(), verb, command)
	}
	if verb == ipc.Stop || verb == ipc.Delete {
		addNoWait(cmd, &command)
		addIgnored(cmd, "watch")
		farewell = addFarewell(cmd, command.Changes)
	}
	return forVerb(verb, cmd)
}
