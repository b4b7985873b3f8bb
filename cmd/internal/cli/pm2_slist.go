package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

func slistVerb(ui *console) *cobra.Command {
	cmd := &cobra.Command{
		Use: "slist", Aliases: []string{"sysinfos"}, Args: takes(0, 0),
		Short: "Print the machine's CPU, memory, disk and network figures as JSON",
	}
	asText := cmd.Flags().BoolP("tree", "t", false, "print a line for each figure")
	cmd.RunE = func(*cobra.Command, []string) error {
		figures := measureMachine(250 * time.Millisecond)
		ui.json = ui.json || !*asText
		ui.indent = "  "
		return ui.show(figures, func() {
			for _, name := range slices.Sorted(maps.Keys(figures)) {
				value := strconv.FormatFloat(figures[name].Value, 'f', -1, 64)
				ui.out.Line(fmt.Sprintf("%s: %s %s", name, value, figures[name].Unit))
			}
		})
	}
	return cmd
}
