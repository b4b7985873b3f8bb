package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
	"gpm/supervisor"
)

func checkVerb(ui *console, api *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]...",
		Short: "Validate an ecosystem file, and print what a reload of it would change",
		Long: `Validate an ecosystem file, and print what a reload of it would change.

It takes the flags of reload, starts nothing, and shows no variable's value.`,
	}
	d := newDeployment(ui, api, ipc.Reload, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := d.prepare(cmd, args, addFiles); err != nil {
			return err
		}
		plans, err := api.client.Check(cmd.Context(), d.command)
		if errors.Is(err, ipc.ErrNoDaemon) {
			plans, err = supervisor.Check(d.command)
		}
		if err != nil {
			return d.withFilePosition(err)
		}
		d.warnOfEnvironment()
		return ui.show(plans, func() { printPlans(ui, plans) })
	}
	return cmd
}

func addFiles(ctx context.Context, d *deployment, names []string) error {
	if len(names) == 0 {
		names = []string{ecosystem.Find()}
		if names[0] == "" {
			return fmt.Errorf("name an ecosystem file; this folder has no %s, ecosystem.config.js or the like",
				ecosystem.DefaultName)
		}
	}
	for _, name := range names {
		if ecosystem.IsFile(name) && !ecosystem.Is(name) {
			return fmt.Errorf("%s is not an ecosystem file, whose name ends in .toml, .json, .yml or .config.js", name)
		}
		if err := d.addFile(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// warnOfEnvironment warns of each app that has no env_NAME for --env, as the daemon does during a reload.
func (d *deployment) warnOfEnvironment() {
	for _, app := range d.command.Apps {
		if name := d.environmentName(); name != "" && app.Spec.Environments[name] == nil {
			d.ui.errs.Warning(fmt.Sprintf("%s: it has no env_%s, so --env %[2]s adds nothing", app.Spec.Name, name))
		}
	}
}

func printPlans(ui *console, plans []ipc.Plan) {
	for _, plan := range plans {
		for _, warning := range plan.Warnings {
			ui.errs.Warning(plan.App + ": " + warning)
		}
		lines := plan.Changes
		if plan.Added {
			lines = []string{"would be added"}
		} else if len(lines) == 0 {
			lines = []string{"its settings and variables would stay as they are"}
		}
		for _, line := range lines {
			ui.out.Progress(ipc.Progress{App: plan.App, Message: line})
		}
	}
}
