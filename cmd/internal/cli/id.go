package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gpm/ipc"
)

// id answers as PM2 does, since scripts compare that with [] to see whether an app exists.
func (c *cli) id() *cobra.Command {
	return &cobra.Command{
		Use:               "id TARGET",
		Short:             "Print the ids of an app's instances, or [] if there is no such app",
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instances, err := c.instances(cmd.Context(), args)
			if refusal, refused := errors.AsType[*ipc.Error](err); err != nil && (!refused || refusal.Unknown == "") {
				return err
			}
			ids, list := []int{}, ""
			for _, instance := range oneForEachID(instances) {
				ids, list = append(ids, instance.ID), fmt.Sprintf("%s, %d ", strings.TrimSpace(list), instance.ID)
			}
			return c.show(ids, func() { c.out.Printf("[%s]\n", strings.TrimPrefix(list, ",")) })
		},
	}
}
