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
func (api *connection) targets(ctx context.Context, args []string) ([]string, error) {
	return api.chosenTargets(ctx, args, &fileFlags{})
}

func (api *connection) chosenTargets(
	ctx context.Context, args []string, selected *fileFlags,
) (targets []string, _ error) {
	var files []string
	for _, arg := range args {
		switch {
		case arg != ecosystem.Stdin && (!ecosystem.IsFile(arg) || api.matches(ctx, arg)):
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
	if files == nil && selected.only != nil && slices.Contains(targets, "all") {
		return nil, errors.New("--only chooses among the apps of an ecosystem file; name the apps in place of all")
	}
	if files == nil {
		if selected.only != nil {
			api.ui.errs.Warning(unusedOnlyWarning)
		}
		return targets, nil
	}
	names, err := api.appsOf(ctx, files, selected)
	return append(targets, names...), err
}

// appsOf returns the names of the existing apps that the files declare.
func (api *connection) appsOf(ctx context.Context, files []string, selected *fileFlags) ([]string, error) {
	existing, err := api.apps(ctx)
	if err != nil {
		return nil, err
	}
	var declared []ipc.Declaration
	for _, name := range files {
		file, err := selected.load(name, existing)
		if err != nil {
			return nil, err
		}
		declared = append(declared, file.Apps...)
	}
	names, err := selected.named(declared)
	names = slices.DeleteFunc(names, func(name string) bool { return !hasApp(existing, name) })
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("none of the apps in %s has been started; `gpm ls` lists those that have",
			strings.Join(files, " and "))
	}
	return names, err
}

// matches reports false only if no app matches the target. After any other error, the caller's next query fails too.
func (api *connection) matches(ctx context.Context, target string) bool {
	_, err := api.apps(ctx, target)
	return !isUnknownTarget(err)
}

func (api *connection) completeApps(
	cmd *cobra.Command, _ []string, _ string,
) (names []string, _ cobra.ShellCompDirective) {
	if api.findHome() == nil {
		apps, _ := api.apps(cmd.Context()) // A shell has nowhere to show an error.
		for _, app := range apps {
			names = append(names, app.Name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// targetsVerb completes a verb whose only arguments are targets.
func targetsVerb(ui *console, api *connection, runner *verbRunner, verb ipc.Verb, cmd *cobra.Command) *cobra.Command {
	command := ipc.Command{Changes: ipc.Settings{}}
	stopOptions := new(settingFlags)
	selected := fileFlags{warn: ui.errs.Warning}
	selected.addFlags(cmd, "the `NAME` that append_env_to_name has given to a file's apps")
	cmd.Args = takes(1, -1)
	cmd.ValidArgsFunction = api.completeApps
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		stopOptions.report(ui.errs)
		if command.Targets, err = api.chosenTargets(cmd.Context(), args, &selected); err != nil {
			return err
		}
		return runner.run(cmd.Context(), verb, command)
	}
	if verb == ipc.Stop || verb == ipc.Delete {
		addNoWait(cmd, &command)
		addIgnored(cmd, "watch")
		stopOptions = addStopOptions(cmd, command.Changes)
	}
	return forVerb(verb, cmd)
}
