package cli

import "github.com/spf13/cobra"

func (c *cli) prettylist() *cobra.Command {
	cmd := c.jlist()
	cmd.Use, cmd.Short = "prettylist", "List the instances as jlist does, indented"
	cmd.PreRun = func(*cobra.Command, []string) { c.indent = "  " }
	return cmd
}
