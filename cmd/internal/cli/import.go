package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/cmd/internal/pm2/dump"
	"gpm/cmd/internal/scaffold"
)

const switchOver = `
To switch over, in this folder:
  1. gpm check ecosystem.toml
  2. pm2 kill && gpm start ecosystem.toml
     The apps are down between the two, as PM2 must free their ports.
  3. pm2 unstartup
     Then gpm startup has the apps come back after a reboot.
To go back: gpm delete ecosystem.toml && pm2 resurrect
`

func importVerb(ui *console) *cobra.Command {
	return &cobra.Command{
		Use:   "import pm2 [DUMP]",
		Short: "Write an ecosystem.toml from the list that `pm2 save` wrote",
		Args:  takes(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			if args[0] != "pm2" {
				return fmt.Errorf("gpm cannot import from %q; usage: gpm import pm2 [DUMP]", args[0])
			}
			folder, err := os.Getwd()
			if err != nil {
				return err
			}
			path := ecosystem.Absolute(filepath.Join(cmp.Or(os.Getenv("PM2_HOME"), "~/.pm2"), "dump.pm2"), folder)
			if len(args) == 2 {
				path = args[1]
			}
			imported, err := dump.Convert(path, folder)
			if err != nil {
				return err
			}
			if err := scaffold.Create(imported.Files...); err != nil {
				return err
			}
			return reportImport(ui, imported)
		},
	}
}

// reportImport prints what the import has written. It names variables, but never prints their values.
func reportImport(ui *console, imported *dump.Import) error {
	for _, warning := range imported.Warnings {
		ui.errs.Warning(warning)
	}
	var apps []object
	for _, app := range imported.Apps {
		apps = append(apps, object{
			"name":      app.Name,
			"mode":      app.ExecMode,
			"autostart": app.Autostart,
			"env_file":  app.EnvFile[0],
		})
	}
	report := object{
		"file":              imported.Files[0].Path,
		"apps":              apps,
		"dropped_variables": imported.Dropped,
		"warnings":          imported.Warnings,
	}
	return ui.show(report, func() {
		ui.out.Printf("wrote %s, with\n", ecosystem.DefaultName)
		for _, app := range imported.Apps {
			state := ""
			if !app.Autostart {
				state = ", stopped"
			}
			ui.out.Printf("  %s: %s mode%s, variables in %s\n",
				app.Name, app.ExecMode, state, filepath.Base(app.EnvFile[0]))
		}
		ui.out.Printf("The env files may hold secrets: keep them out of version control.\n")
		if len(imported.Dropped) > 0 {
			ui.out.Line("Left out, as the shell's own: " + strings.Join(imported.Dropped, " "))
		}
		ui.out.Printf("%s", switchOver)
	})
}
