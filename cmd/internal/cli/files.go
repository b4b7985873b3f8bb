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

const unusedOnlyWarning = "--only is ignored, as it chooses among the apps of an ecosystem file, and none is named"

// fileFlags holds --only and --env, which say how a command reads its ecosystem files.
type fileFlags struct {
	only        []string
	environment *string
	warn        func(string) // If warn is set, a bad --env is a warning and no error, as in PM2.
}

func (ch *fileFlags) addFlags(cmd *cobra.Command, envHelp string) {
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

func (ch *fileFlags) environmentName() string {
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

// load reads an ecosystem file.
// If its apps exist, relative paths start at the folder that they were first started from, so the file means the same
// wherever the command is typed.
func (ch *fileFlags) load(name string, existing []ipc.App) (*ecosystem.File, error) {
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

// named returns the names of the declared apps that --only selects, or of all declared apps without --only.
func (ch *fileFlags) named(declared []ipc.Declaration) (names []string, _ error) {
	var known []string
	for _, d := range declared {
		known = append(known, d.Spec.Name)
	}
	if len(ch.only) == 0 {
		return known, nil
	}
	for _, item := range ch.only {
		words := []string{strings.TrimSpace(item)}
		if !slices.Contains(known, words[0]) { // As in PM2, a space also separates names.
			words = strings.Fields(item)
		}
		for _, name := range words {
			suffixed := name + "-" + ch.environmentName()
			if slices.Contains(known, name) {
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

// applyOnly drops the declared apps that --only does not select.
// It keeps dependencies that do not exist yet. The daemon starts the existing dependencies if they are stopped.
func (d *deployment) applyOnly(ctx context.Context) error {
	if len(d.only) == 0 {
		return nil
	}
	if len(d.files) == 0 {
		d.ui.errs.Warning(unusedOnlyWarning)
		return nil
	}
	names, err := d.named(d.command.Apps)
	if err != nil {
		return err
	}
	existing, err := d.api.apps(ctx)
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
