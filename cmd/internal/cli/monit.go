package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gpm/cmd/internal/monit"
)

func monitVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use: "monit [TARGET]...", Aliases: []string{"dashboard", "dash", "imonit"}, ValidArgsFunction: api.completeApps,
		Short: "Watch instances and their logs full-screen, with keys to reload, stop and scale",
		RunE: func(cmd *cobra.Command, args []string) error {
			if ui.json || !ui.out.IsTerminal() || !term.IsTerminal(int(os.Stdin.Fd())) || os.Getenv("TERM") == "dumb" {
				return errors.New("monit needs a terminal, and has no JSON; " +
					"use `ssh -t`, or in a script `gpm ls --json`, `gpm metrics` and `gpm logs`")
			}
			targets, err := api.targets(cmd.Context(), args)
			if err == nil {
				_, err = api.apps(cmd.Context(), targets...) // A mistyped target is refused before the screen hides it.
			}
			if err != nil {
				return err
			}
			return monit.Run(cmd.Context(), api.client, ui.out, targets)
		},
	}
}
