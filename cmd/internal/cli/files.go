package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/cmd/internal/view"
	"gpm/ipc"
)

const strayOnly = "--only is ignored, as it chooses among the apps of an ecosystem file, and none is named"

// choice is what --only and --env say about the ecosystem files of a command.
type choice struct {
	only        []string
	environment *string
	warn        func(string) // set for a verb of PM2's, which takes a stray value
}

func (ch *choice) addFlags(cmd *cobra.Command, envHelp string) {
	cmd.Flags().StringSliceVar(&ch.only, "only", nil, "take only these `apps` of an ecosystem file")
	cmd.Flags().Func("env", envHelp, func(name string) error {
		const misuse = "it takes the NAME of a key env_NAME; put a variable before the command, as in PORT=80 gpm start"
		switch {
		case !strings.Contains(name, "="):
			ch.environment = &name
		case ch.warn == nil:
			return errors.New(misuse)
		default:
			ch.warn("--env is ignored, as " + misuse)
		}
		return nil
	})
}

func (ch *choice) environmentName() string {
	if ch.environment == nil {
		return ""
	}
	return *ch.environment
}

func workingFolder() (string, error) {
	folder, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot find this folder, which may have been deleted: %w", err)
	}
	return folder, nil
}

// load reads a file from the folder that its apps were started from,
// so that it means the same wherever the command is typed.
func (ch *choice) load(name string, existing []ipc.App) (*ecosystem.File, error) {
	folder, err := workingFolder()
	if err != nil {
		return &ecosystem.File{}, err
	}
	for _, app := range existing {
		if _, err := os.Stat(app.Base); err == nil && app.File == ecosystem.Absolute(name, folder) {
			folder = app.Base
			break
		}
	}
	return ecosystem.Load(name, ecosystem.Caller{Folder: folder, Environment: ch.environmentName()})
}

// named returns the names of the declared apps that --only gives.
func (ch *choice) named(declared []ipc.Declaration) (names []string, _ error) {
	var known []string
	for _, d := range declared {
		known = append(known, d.Spec.Name)
	}
	if len(ch.only) == 0 {
		return known, nil
	}
	for _, item := range ch.only {
		words := []string{strings.TrimSpace(item)}
		if !slices.Contains(known, words[0]) { // As in PM2, a space also parts two names.
			words = strings.Fields(item)
		}
		for _, name := range words {
			if suffixed := name + "-" + ch.environmentName(); slices.Contains(known, name) {
				names = append(names, name)
			} else if slices.Contains(known, suffixed) { // by append_env_to_name
				names = append(names, suffixed)
			} else if hint := view.DidYouMean(name, known); hint != "" {
				return nil, fmt.Errorf("--only: the file has no app %q%s", name, hint)
			} else {
				return nil, fmt.Errorf("--only: the file has no app %q; it has %s", name, strings.Join(known, ", "))
			}
		}
	}
	return names, nil
}

// narrow applies --only.
// It keeps the dependencies that do not exist yet; the daemon starts the others if they are stopped.
func (d *deployment) narrow(ctx context.Context) error {
	if len(d.only) == 0 {
		return nil
	} else if len(d.files) == 0 {
		d.cli.errs.Warning(strayOnly)
		return nil
	}
	names, err := d.named(d.command.Apps)
	if err != nil {
		return err
	}
	existing, err := d.cli.apps(ctx)
	needs := map[string][]string{}
	for _, declared := range d.command.Apps {
		needs[declared.Spec.Name] = declared.Spec.DependsOn
	}
	for i := 0; i < len(names); i++ {
		for _, needed := range needs[names[i]] {
			if !slices.Contains(names, needed) && !hasApp(existing, needed) {
				names = append(names, needed)
			}
		}
	}
	d.command.Apps = slices.DeleteFunc(d.command.Apps, func(declared ipc.Declaration) bool {
		return declared.File != "" && !slices.Contains(names, declared.Spec.Name)
	})
	return err
}

func hasApp(apps []ipc.App, name string) bool {
	return slices.ContainsFunc(apps, func(app ipc.App) bool { return app.Name == name })
}
