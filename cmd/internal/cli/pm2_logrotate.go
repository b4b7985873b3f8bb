package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/logs"
)

// logrotateVerb only reports. PM2 writes a logrotate config here, but that would conflict with gpm's own rotation.
func logrotateVerb(ui *console, api *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use: "logrotate", Short: "Show how each app's logs are rotated, which needs no setup", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			apps, err := api.apps(cmd.Context())
			if err != nil {
				return err
			}
			usual := ipc.Size(logs.DefaultRotation.MaxSize)
			report := []object{}
			lines := []string{fmt.Sprintf("gpm rotates the logs in %s itself, by default at %s", api.home, usual)}
			for _, app := range apps {
				size := cmp.Or(app.Spec.LogMaxSize, usual)
				spec := app.Spec
				report = append(report, object{"name": app.Name, "max_size": size, "retain": spec.LogRetain})
				lines = append(lines, fmt.Sprintf("%s: at %s, keeping %d", app.Name, size, spec.LogRetain))
				if spec.LogMaxSize == 0 && namesLogFiles(&spec) {
					ui.errs.Warning(fmt.Sprintf("%s: the log files that it names are not rotated; "+
						"run `gpm reload %s --log-max-size 50M`", app.Name, shell.Quote(app.Name)))
				}
			}
			return ui.show(report, func() {
				for _, line := range lines {
					ui.out.Line(line)
				}
			})
		},
	}
	cmd.Flags().StringP("user", "u", "", "") // Accepted and ignored, as PM2 has this flag.
	cmd.Flags().Lookup("user").Hidden = true
	return cmd
}

// namesLogFiles reports whether an app has a log file outside gpm's home.
func namesLogFiles(spec *ipc.Spec) bool {
	return slices.ContainsFunc([]ipc.Optional{spec.OutFile, spec.ErrorFile, spec.LogFile}, func(p ipc.Optional) bool {
		return p != "" && p != "true" && p != "NULL" && p != os.DevNull
	})
}
