package main

import "github.com/spf13/cobra"

func (c *cli) prettylist() *cobra.Command {
	cmd := c.jlist()
	cmd.Use, cmd.Short = "prettylist", "The same, indented"
	cmd.PreRun = func(*cobra.Command, []string) { c.indent = "  " }
	return cmd
}
