package cli

import "github.com/spf13/cobra"

func prettylistVerb(ui *console, api *connection) *cobra.Command {
	cmd := jlistVerb(ui, api)
	cmd.Use = "prettylist"
	cmd.Short = "List the instances as jlist does, indented"
	cmd.PreRun = func(*cobra.Command, []string) { ui.indent = "  " }
	return cmd
}
