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

// logrotate writes nothing: a second rotation of the home's logs would fight with gpm's own.
func (c *cli) logrotate() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logrotate", Short: "Show how each app's logs are rotated, which needs no setup", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			apps, err := c.apps(cmd.Context())
			if err != nil {
				return err
			}
			usual, report := ipc.Size(logs.DefaultRotation.MaxSize), []object{}
			lines := []string{fmt.Sprintf("gpm rotates the logs in %s itself, by default at %s", c.home, usual)}
			for _, app := range apps {
				size, spec := cmp.Or(app.Spec.LogMaxSize, usual), app.Spec
				report = append(report, object{"name": app.Name, "max_size": size, "retain": spec.LogRetain})
				lines = append(lines, fmt.Sprintf("%s: at %s, keeping %d", app.Name, size, spec.LogRetain))
				if spec.LogMaxSize == 0 && namesLogFiles(&spec) {
					c.errs.Warning(fmt.Sprintf("%s: the log files that it names are not rotated; "+
						"run `gpm reload %s --log-max-size 50M`", app.Name, shell.Quote(app.Name)))
				}
			}
			return c.show(report, func() {
				for _, line := range lines {
					c.out.Line(line)
				}
			})
		},
	}
	cmd.Flags().StringP("user", "u", "", "") // PM2's names the owner of its config.
	cmd.Flags().Lookup("user").Hidden = true
	return cmd
}

// namesLogFiles reports whether an app has any outside the home.
func namesLogFiles(spec *ipc.Spec) bool {
	return slices.ContainsFunc([]ipc.Optional{spec.OutFile, spec.ErrorFile, spec.LogFile}, func(p ipc.Optional) bool {
		return p != "" && p != "true" && p != "NULL" && p != os.DevNull
	})
}
