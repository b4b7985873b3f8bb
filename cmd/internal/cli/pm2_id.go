package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// idVerb prints the ids in PM2's exact form, since scripts compare the output with [] to see whether an app exists.
func idVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use:               "id TARGET",
		Short:             "Print the ids of an app's instances, or [] if there is no such app",
		Args:              takes(1, 1),
		ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instances, err := api.instances(cmd.Context(), args)
			if err != nil && !isUnknownTarget(err) {
				return err
			}
			ids := []int{}
			list := ""
			for _, instance := range oneForEachID(instances) {
				ids = append(ids, instance.ID)
				list = fmt.Sprintf("%s, %d ", strings.TrimSpace(list), instance.ID)
			}
			return ui.show(ids, func() { ui.out.Printf("[%s]\n", strings.TrimPrefix(list, ",")) })
		},
	}
}
