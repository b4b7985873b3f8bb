package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

func (c *cli) examples() *cobra.Command {
	return &cobra.Command{
		Use: "examples", Short: "Print the examples of every verb", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			root := cmd.Root()
			verbs, report := append([]*cobra.Command{root}, root.Commands()...), object{}
			verbs = slices.DeleteFunc(verbs, func(verb *cobra.Command) bool { return !verb.HasExample() })
			for _, verb := range verbs {
				report[verb.Name()] = verb.Example
			}
			return c.show(report, func() {
				for _, verb := range verbs {
					c.out.Printf("%s:\n%s\n\n", verb.Short, verb.Example)
				}
			})
		},
	}
}
