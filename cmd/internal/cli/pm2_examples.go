package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

func examplesVerb(ui *console) *cobra.Command {
	return &cobra.Command{
		Use: "examples", Short: "Print the examples of every verb", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			root := cmd.Root()
			verbs := append([]*cobra.Command{root}, root.Commands()...)
			report := object{}
			verbs = slices.DeleteFunc(verbs, func(verb *cobra.Command) bool { return !verb.HasExample() })
			for _, verb := range verbs {
				report[verb.Name()] = verb.Example
			}
			return ui.show(report, func() {
				for _, verb := range verbs {
					ui.out.Printf("%s:\n%s\n\n", verb.Short, verb.Example)
				}
			})
		},
	}
}
